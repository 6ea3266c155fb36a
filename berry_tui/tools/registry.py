"""The host tools that act on the world outside Berry."""

from berry_tui.tools.changes import CHANGING_TOOLS
from berry_tui.tools.files import READING_TOOLS
from berry_tui.tools.moves import MOVING_TOOLS
from berry_tui.tools.process import RUN_TOOL
from berry_tui.tools.search import SEARCH_TOOL
from berry_tui.tools.tool import HostTool
from berry_tui.tools.web.definitions import WEB_TOOLS

HOST_TOOLS: dict[str, HostTool] = {
    tool.name: tool for tool in (*READING_TOOLS, SEARCH_TOOL, *CHANGING_TOOLS, *MOVING_TOOLS, RUN_TOOL, *WEB_TOOLS)
}
