"""Claude Code's rules about tools, in Berry's terms."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from berry_tui.base.claude_names import tools_called

_CHANGES = ("files.write", "files.edit", "files.move", "files.delete")
_RULE = re.compile(r"([^()]*)(?:\((.*?)\)?)?", re.DOTALL)
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_*-]")


class Written(NamedTuple):
    """`Tool` or `Tool(subject)`."""

    tools: tuple[str, ...]
    """Berry's. It is empty if Berry has nothing of the kind."""
    subject: str
    """Empty for every use."""


def translated(rule: str, servers: Mapping[str, str] = {}) -> Written:
    """`servers` has Berry's name for each MCP server that Claude Code calls something else."""
    if not (found := _RULE.fullmatch(rule.strip())):
        return Written((), "")
    name, subject = found[1].strip(), (found[2] or "").strip()
    subject = "" if subject in ("*", "**", ":*", "*:*") else subject
    if not name.startswith("mcp__"):
        return Written(tools_called(name), subject)
    server, _, tool = _NOT_IN_A_NAME.sub("_", name.removeprefix("mcp__")).partition("__")
    return Written(("mcp.*" if server == "*" else f"mcp.{servers.get(server, server)}.{tool or '*'}",), subject)


def kept_from(written: Written) -> tuple[str, ...]:
    """The tools that a denial is about. In Claude Code, the tools that change files go together."""
    return _CHANGES if set(written.tools) & set(_CHANGES) else written.tools


def only_rule(written: Written) -> str:
    """The rule that allows no more than a subject does, or "" if no rule can say that."""
    tool, subject = written.tools[0], written.subject
    if tool == "process.run":
        start = subject.removesuffix("*").rstrip(" :")
        subject = start if start != subject else f"={subject}"
    elif tool == "web.fetch":
        subject = subject.removeprefix("domain:")
    else:
        subject = _path(subject).removesuffix("**")
    return "" if "*" in subject or not subject else f"{tool}:{subject}"


def deny_rules(rule: str) -> list[str]:
    """Rules that deny at least what one of Claude Code's does. There are none if Berry has no such tool."""
    written = translated(rule)
    tools, subject = kept_from(written), written.subject
    if tools == tools_called("Bash"):
        return [f"process.*:{subject.removesuffix(':*').removesuffix(' *')}".removesuffix(":")]
    if not subject or not tools or tools[0].startswith("mcp."):
        return list(tools)
    if not tools[0].startswith("files."):
        return [f"{tool}:{subject.removeprefix('domain:')}" for tool in tools]
    path = re.sub(r"/\*\*(/\*)?$", "/", _path(subject))
    # As in .gitignore, a lone name is matched at any depth, and so is what follows **/.
    anywhere = path.startswith("**/") or "/" not in subject.rstrip("/")
    path = path.removeprefix("**/")
    near, far = path.replace("/**/", "/").replace("**", "*"), path.replace("**", "*")
    paths = [near, far, *[f"*/{far}{'*' * far.endswith('/')}"] * (anywhere and not far.startswith(("*", "~")))]
    paths = [f"{one}*" if "*" in one and one.endswith("/") else one for one in paths]
    paths += [subject.rstrip("*")] * (subject.startswith("/") and not subject.startswith("//"))  # Often meant as whole.
    return [f"{tool}:{one}" for one in dict.fromkeys(paths) if one for tool in tools]


def _path(pattern: str) -> str:
    """In Claude Code a whole path starts with two slashes, and one slash stands for the project."""
    return pattern[1:] if pattern.startswith("/") else pattern.removeprefix("./")
