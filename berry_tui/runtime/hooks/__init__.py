"""Running hooks as steps: around a tool call, and at the points of a turn."""
