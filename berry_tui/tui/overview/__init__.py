"""The overview: every session on one live screen."""
