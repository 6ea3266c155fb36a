"""Berry from Python."""
