"""Claude Code's names for tools."""

_PROCESSES = ("process.run", "process.start", "process.read", "process.write", "process.stop")
_TOOLS: dict[str, tuple[str, ...]] = {
    "Read": ("files.read",),
    "Glob": ("files.list",),
    "LS": ("files.list",),
    "Grep": ("files.search",),
    "Write": ("files.write",),
    "Edit": ("files.edit",),
    "MultiEdit": ("files.edit",),
    "Bash": _PROCESSES,
    "BashOutput": ("process.read",),
    "KillShell": ("process.stop",),
    "KillBash": ("process.stop",),
    "WebFetch": ("web.fetch",),
    "WebSearch": ("web.search",),
    "Skill": ("runtime.skills.load",),
    "AskUserQuestion": ("runtime.user.request",),
}
_IN_ANY_CASE = {name.lower(): tools for name, tools in _TOOLS.items()}


def tools_called(name: str) -> tuple[str, ...]:
    """The host tools that do the work of Claude Code's tool of this name, the closest first."""
    return _IN_ANY_CASE.get(name.lower(), ())
