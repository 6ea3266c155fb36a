"""Terminal chat clients in a 120x40 pseudo-terminal, against a loopback model."""
