"""Running a long-lived program of the person's, such as an MCP server, so that nothing of it outlives Berry."""
