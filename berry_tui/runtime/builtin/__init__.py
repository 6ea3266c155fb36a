"""The host tools that work on the runtime itself. Each commits with its record, and so happens exactly once."""
