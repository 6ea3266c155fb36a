"""The functions of a `tools.py`, served over MCP by a process of the project's own Python."""
