"""Finding the servers that a session can reach, and learning what their models can do and cost."""
