"""MCP servers: where they are declared, their processes, and what they offer."""
