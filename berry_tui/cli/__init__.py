"""The `berry` command."""
