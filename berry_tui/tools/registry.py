"""The host tools that act on the world outside Berry."""

from berry_tui.tools.files import FILE_TOOLS
from berry_tui.tools.process import RUN_TOOL
from berry_tui.tools.tool import Tool

HOST_TOOLS: dict[str, Tool] = {tool.name: tool for tool in (*FILE_TOOLS, RUN_TOOL)}
