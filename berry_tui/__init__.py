"""Berry: a terminal chat client for agents that stay."""

__version__ = "0.1.0"
