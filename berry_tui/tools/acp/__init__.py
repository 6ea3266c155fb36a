"""Berry as the client of another agent, over the Agent Client Protocol."""
