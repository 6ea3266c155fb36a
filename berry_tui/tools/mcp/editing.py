"""Adding a server to an mcp.json and taking one out, so that its comments and the rest of its text stay."""

import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.saved_text import decoded, exact_text, saved_like
from berry_tui.base.values import JsonObject
from berry_tui.tools.mcp.entries import parse_servers, server_name

_TOKEN = re.compile(r'//.*|/\*(?s:.*?)\*/|("(?:[^"\\]|\\.|(?!))*+"|[{}\[\],:]|[\w.+-]+)')


def add_server(file: Path, name: str, entry: JsonObject) -> None:
    def added(text: str) -> str:
        if not (opening := _servers_start(text)):
            comments = _TOKEN.sub(lambda token: "" if token[1] else token[0], text).strip()
            return added(f'{comments}\n{{\n  "mcpServers": {{}}\n}}\n'.lstrip())
        members = list(_members(text, opening))
        if any(server_name(key) == name for key, _, _ in members):
            raise Failure("usage", f"{file} has a server {name} already. First run: berry mcp remove {name}")
        end = "," if members else "\n  " * (text[opening] == "}")
        line = f"\n    {json.dumps(name)}: {json.dumps(entry, ensure_ascii=False)}{end}"
        return text[:opening] + line.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[opening:]

    _edit(file, added)


def remove_server(file: Path, name: str) -> bool:
    """Gives whether the file had it."""

    def removed(text: str) -> str:
        members = list(_members(text, opening)) if (opening := _servers_start(text)) else []
        for index, (key, start, end) in enumerate(members):
            if server_name(key) == name:
                before = text[:start].rstrip(" \t")
                after = re.sub(r"\A[ \t]*\r?\n", "", text[end:]) if before.endswith("\n") else text[end:]
                if index and text[end - 1] != ",":  # Other clients read this file too, and take no trailing comma.
                    comma = members[index - 1][2]
                    before = before[: comma - 1] + before[comma:]
                return before + after
        return text

    return file.is_file() and _edit(file, removed)


def _edit(file: Path, change: Callable[[str], str]) -> bool:
    file = file.resolve()  # Settings are often links into a repository of dotfiles.
    file.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(file.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        parse_servers(decoded(saved := file.read_bytes() if file.exists() else b""))
        if (changed := change(text := exact_text(saved))) == text:
            return False
        parse_servers(changed)
        if not file.exists():
            file.touch(0o600)  # An entry may hold a key.
        replace_file(file, saved_like(saved, changed))
        return True
    except UnicodeError:
        raise Failure("config", f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise Failure("config", f"{file} was not changed: {error}.") from None
    finally:
        os.close(folder)


def _tokens(text: str, start: int) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start) if token[1])


def _servers_start(text: str) -> int:
    """The place after the brace that opens the servers, or 0."""
    first = next(_tokens(text, 0), None)
    for key, start, _ in _members(text, first.end()) if first else ():
        if key == "mcpServers":
            return next(token for token in _tokens(text, start) if token[0] == "{").end()
    return 0


def _members(text: str, opening: int) -> Iterator[tuple[str, int, int]]:
    """Each key of the object that opens there, with its start, and the end of its value or of the comma after it."""
    depth, key, end = 0, None, opening
    for token in _tokens(text, opening):
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if key and (depth < 0 or (not depth and token[0] == ",")):
            yield json.loads(key[0]), key.start(), end if depth else token.end()
            key = None
        else:
            key, end = key or token, token.end()
        if depth < 0:
            return
