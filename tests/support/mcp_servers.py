"""Setting up MCP servers for a test."""

import json
import sys
from pathlib import Path


def write_servers(file, **entries):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"mcpServers": entries}))


class Mock:
    """An entry for mock_mcp.py, and what that has recorded."""

    def __init__(self, record, *faults, **entry):
        self.record = record
        script = Path(__file__).with_name("mock_mcp.py")
        self.entry = {"command": sys.executable, "args": ["-S", str(script), str(record), *faults], **entry}

    @property
    def starts(self):
        """The process ids of each start."""
        lines = self.record.read_text().splitlines() if self.record.exists() else []
        return [[int(word) for word in line.split()] for line in lines]
