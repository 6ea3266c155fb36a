"""Every host tool that comes with Berry."""

from berry_tui.runtime.builtin.authoring import CHECK_TOOL
from berry_tui.runtime.builtin.copies import COPY_TOOLS
from berry_tui.runtime.builtin.define import Builtin
from berry_tui.runtime.builtin.hooks import HOOK_TOOL
from berry_tui.runtime.builtin.memory import MEMORY_TOOLS
from berry_tui.runtime.builtin.person import PERSON_TOOLS
from berry_tui.runtime.builtin.processes import PROCESS_TOOLS
from berry_tui.runtime.builtin.reading import READING_TOOLS
from berry_tui.runtime.builtin.scheduling import SCHEDULING_TOOLS
from berry_tui.runtime.builtin.state import STATE_TOOLS
from berry_tui.runtime.builtin.tasks import TASK_TOOLS
from berry_tui.runtime.builtin.triggering import TRIGGER_TOOL
from berry_tui.runtime.builtin.workspace import WORKSPACE_TOOLS
from berry_tui.tools.registry import HOST_TOOLS

_TOOLS: list[Builtin] = [
    *READING_TOOLS,
    *WORKSPACE_TOOLS,
    *PERSON_TOOLS,
    *STATE_TOOLS,
    *MEMORY_TOOLS,
    *TASK_TOOLS,
    *COPY_TOOLS,
    *SCHEDULING_TOOLS,
    TRIGGER_TOOL,
    CHECK_TOOL,
    HOOK_TOOL,
    *HOST_TOOLS.values(),
    *PROCESS_TOOLS,  # Its process.run, which can go to the background, replaces the plain one.
]
ALL_TOOLS = {tool.name: tool for tool in _TOOLS}
