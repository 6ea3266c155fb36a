"""Calling the functions of a `tools.py`, each in a process of the project's own Python."""
