"""What to tell an author who has named a host tool that does not exist."""

from collections.abc import Collection

from berry_tui.base.claude_names import tools_called
from berry_tui.base.text import nearest

_VERBS = {
    "write": "set put save store update create",
    "read": "get load open cat view",
    "delete": "remove rm unset clear",
    "list": "ls keys all",
    "search": "grep find",
    "run": "exec execute shell bash",
    "move": "mv rename",
    "edit": "replace patch",
    "fetch": "get download open",
    "request": "post put patch delete send ask",
    "create": "add new set",
    "cancel": "stop kill",
}
"""Berry's verbs, each with the words that other systems use for it."""
_FAMILIES = {
    "http": "web",
    "https": "web",
    "fs": "files",
    "file": "files",
    "shell": "process",
    "state": "runtime.state",
}


def likely_tool(name: str, tools: Collection[str]) -> str | None:
    """The host tool that `name` most likely means. A family's verbs differ by few letters, so meaning comes first."""
    if known := next((tool for tool in tools_called(name) if tool in tools), None):
        return known
    family, verb = _split(name)
    if verbs := _verbs_of(family, tools):
        meant = (own for own in verbs if verb == own or verb in _VERBS.get(own, "").split())
        found = next(meant, None) or nearest(verb, verbs)
        return found and f"{family}.{found}"
    return nearest(name, (tool for tool in tools if tool.partition(".")[0] == name.partition(".")[0]))


def no_host_tool(name: str, tools: Collection[str]) -> str:
    family = _split(name)[0]
    if likely := likely_tool(name, tools):
        fix = f"did you mean {likely}?"
    elif verbs := _verbs_of(family, tools):
        fix = f"{family} has {', '.join(verbs)}"
    else:
        fix = "remove it"
    return f"there is no host tool {name}; {fix}"


def _split(name: str) -> tuple[str, str]:
    family, _, verb = name[:200].rpartition(".")
    return _FAMILIES.get(family, family), verb


def _verbs_of(family: str, tools: Collection[str]) -> list[str]:
    return [verb for own, _, verb in (tool.rpartition(".") for tool in tools) if own == family]
