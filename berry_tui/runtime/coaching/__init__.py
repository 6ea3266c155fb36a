"""Help for a small model: what it would not think to look at, and guards against its loops."""
