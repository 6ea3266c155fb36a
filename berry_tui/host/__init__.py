"""Owns sessions and serves clients, in the background or inside a command."""
