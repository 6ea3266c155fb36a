"""The tool that searches files, with ripgrep or its stand-in."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import cache, partial
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.masking import without_cut_key
from berry_tui.base.ripgrep import ripgrep, walk_options
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject
from berry_tui.tools import disk
from berry_tui.tools.files import may_look, path_input
from berry_tui.tools.globs import Glob
from berry_tui.tools.rules import denies, withheld
from berry_tui.tools.timeouts import awake_timeout
from berry_tui.tools.tool import Tool, ToolContext
from berry_tui.tools.workspace import Guard, Place, covers_path, touches_path

USUAL_RESULTS = 100
MOST_RESULTS = 2000
LINE_CHARACTERS = 400
SEARCH_SECONDS = 60

_SWITCHES = {"ignore_case": "--ignore-case", "literal": "--fixed-strings"}
_LINES = (
    *("--null", "--with-filename", "--line-number", "--no-context-separator", "--max-columns-preview"),
    f"--max-columns={4 * LINE_CHARACTERS + 4}",
)
_LINE = re.compile(rb"\./([^\0]*)\0(\d+)([:-])(.*)", re.DOTALL)


class _Found(NamedTuple):
    path: str
    line: int
    text: str
    is_context: bool


class _Sieve:
    """Which of the files under a place may be shown."""

    def __init__(self, guard: Guard, place: Place, glob: Glob, *, by_content: bool) -> None:
        self._guard = guard
        self._place = place
        self._glob = glob
        self._by_content = by_content

    def subject(self, path: str) -> str:
        """What to call a file, given its path under the place, or "" if it is left out."""
        if not self._glob.matches(path):
            return ""
        guard, file, folder = self._guard, self._guard.under(self._place, path), path.rpartition("/")[0]
        if self._by_content:
            hidden = withheld(guard, file)
        else:  # As in a listing, a secret's name is no secret, and the names in a secret folder are.
            hidden = file.secret and bool(folder) and guard.under(self._place, folder).secret
        return "" if hidden or denies(guard, "files.search", file) else file.subject


def _arguments(folder: Path, input: JsonObject) -> list[str]:
    # Unlike --glob, these rules yield to .gitignore. The sieve has the last word.
    arguments = [*walk_options(folder), "--ignore-file=/dev/stdin"]
    if "pattern" not in input:
        return [*arguments, "--files"]
    arguments += [switch for name, switch in _SWITCHES.items() if input.get(name)]
    arguments += ["--crlf", f"--regexp={well_formed(input['pattern'])}"]
    if input.get("files_only"):
        return [*arguments, "--files-with-matches"]
    return [*arguments, *_LINES, f"--context={int(input.get('context', 0))}"]


async def _ripgrep(context: ToolContext, folder: Path, arguments: list[str], rules: str) -> AsyncGenerator[list[bytes]]:
    """Runs ripgrep, and gives its lines of output, some at a time."""
    try:
        process = await asyncio.create_subprocess_exec(
            *ripgrep(folder, context.scope.environment.for_children, *context.scope.writable),
            *arguments,
            cwd=folder,
            env=context.scope.environment.for_children,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
        )
    except ValueError as error:
        raise Failure("invalid_input", f"That cannot be searched for: {error}.") from error
    assert process.stdin and process.stdout
    process.stdin.write(rules.encode())
    process.stdin.close()
    rest = b""
    try:
        while chunk := await process.stdout.read(16 << 10):
            *lines, rest = (rest + chunk).split(b"\n")
            yield [line.rstrip(b"\r") for line in lines]
            await asyncio.sleep(0)
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        raise
    finally:
        _, complaint = await process.communicate()
    if complaint and process.returncode == 2:
        # Its later paragraphs advise options that the caller does not have.
        reason = complaint.decode(errors="replace").removeprefix("rg: ").partition("\n\n")[0].strip()[:1000]
        raise Failure(
            "invalid_input", f"{reason}\nCorrect the pattern, which matches within one line, or set `literal`."
        )
    if process.returncode not in (0, 1, 2):
        raise Failure("process_error", "The search was stopped halfway, perhaps for lack of memory. Narrow the `path`.")


async def _search(context: ToolContext, input: JsonObject) -> JsonObject:
    guard = Guard.of(context)
    place, limit = guard.find(input.get("path", ".")), int(input.get("limit", USUAL_RESULTS))
    glob, as_lines = Glob(input.get("glob") or "*"), _gives_lines(input)
    subject_of = cache(_Sieve(guard, place, glob, by_content="pattern" in input).subject)
    found: list[_Found] = []
    with disk.explained("search", place):
        folder, target = place.path, "."
        if not folder.is_dir():
            disk.open_file(place).close()
            if denies(guard, "files.read", place):
                raise Failure("denied", f"{place.subject} cannot be searched, since a rule denies reading it.")
            folder, target, subject_of = folder.parent, f"./{folder.name}", cache(lambda path: place.subject)
        output = _ripgrep(context, folder, [*_arguments(folder, input), "--", target], glob.ignore_rules)
        try:
            async with awake_timeout(SEARCH_SECONDS), aclosing(output):
                async for lines in output:
                    # A line of other shape is a remark about a binary file.
                    for fields in (_LINE.match(line if as_lines else line + b"\x000:") for line in lines):
                        if fields and (subject := subject_of(os.fsdecode(fields[1]))):
                            text = _cut(fields[4].decode(errors="replace"))
                            found.append(_Found(subject, int(fields[2]), text, fields[3] == b"-"))
                        if len(found) > limit:
                            return _result(context, input, found[:limit], more=True)
        except TimeoutError:
            raise Failure("timeout", f"The search took over {SEARCH_SECONDS} s. Narrow its `path`.") from None
    return _result(context, input, found, more=False)


def _cut(line: str) -> str:
    if len(line) <= LINE_CHARACTERS:
        return line
    return f"{without_cut_key(line[:LINE_CHARACTERS], end=True)} [... omitted end of long line]"


def _gives_lines(input: JsonObject) -> bool:
    return "pattern" in input and not input.get("files_only")


def _result(context: ToolContext, input: JsonObject, found: list[_Found], *, more: bool) -> JsonObject:
    found.sort()
    if not _gives_lines(input):
        return {"files": [one.path for one in found], "more": more}
    if input.get("context"):
        context.facts["around"] = [index for index, one in enumerate(found) if one.is_context]
    return {"matches": [{"path": one.path, "line": one.line, "text": one.text} for one in found], "more": more}


SEARCH_TOOL = Tool(
    name="files.search",
    description=(
        "Find lines that match `pattern` or, without it, files that match `glob`. What .gitignore lists is left out."
    ),
    input=path_input(
        [],
        pattern={"type": "string", "minLength": 1, "maxLength": 4096, "description": "A regular expression."},
        glob={"type": "string", "maxLength": 512, "description": "Such as *.py, src/**/*.{ts,tsx} or !*.md."},
        ignore_case={"type": "boolean"},
        literal={"type": "boolean", "description": "`pattern` is plain text."},
        files_only={"type": "boolean", "description": "Give only the paths of the files that match."},
        context={"type": "integer", "minimum": 0, "maximum": 20, "description": "Lines around each match."},
        limit={
            "type": "integer",
            "minimum": 1,
            "maximum": MOST_RESULTS,
            "description": f"{USUAL_RESULTS} if left out.",
        },
    ),
    act=_search,
    effect="read",
    access=partial(may_look, "search"),
    covers=covers_path,
    touches=touches_path,
)
