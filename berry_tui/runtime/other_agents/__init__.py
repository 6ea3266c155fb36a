"""Calls to agents that speak ACP. None of this is loaded until one is called."""
