"""The tool that builds and tests an agent before it is saved.

Cases need an event loop and a host of their own, so they run in another process, on a copy of the agents folder.
"""

import asyncio
import os
import shlex
import sys
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.base.values import JsonObject, fields
from berry_tui.language.limits import MAX_TREE_ENTRIES
from berry_tui.runtime.builtin.define import STRING
from berry_tui.tools.child import Child, Output, happens
from berry_tui.tools.process_group import stop_leftover
from berry_tui.tools.tool import Tool, ToolContext

CHECK_SECONDS = 120
REPORT_BYTES = 8 << 10

_NAME = STRING | {"pattern": r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$", "maxLength": 200}
_DRAFTS = {"type": "object", "additionalProperties": STRING, "maxProperties": 200}


def _mirror(agents: Path, copy: Path) -> None:
    """Copy a folder as real folders with a link to each file. A folder that several links lead to is copied once."""
    seen: set[Path] = set()
    count = 0
    for name, folders, files in os.walk(agents, followlinks=True):
        if (real := Path(name).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        if (count := count + len(folders) + len(files)) > MAX_TREE_ENTRIES:
            raise Failure("too_large", f"{agents} holds more than {MAX_TREE_ENTRIES:,} files. Keep only agents there.")
        folders[:] = sorted(folder for folder in folders if folder[0] != "." and folder != "node_modules")
        (target := copy / Path(name).relative_to(agents)).mkdir(exist_ok=True)
        for file in files:
            (target / file).symlink_to(real / file)


def _lay_out(agents: Path, copy: Path, drafts: dict[str, str]) -> None:
    for name in drafts:
        if "\0" in name or any(part[:1] in ("", ".") for part in name.split("/")):
            raise Failure("invalid_input", f"{name!r} is not a path inside .berry/agents. Write it like NAME/NAME.md.")
    try:
        copy.mkdir()
        _mirror(agents, copy)
        for name, text in drafts.items():
            path = copy / well_formed(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # No draft may be written through a link.
            path.write_text(well_formed(text), "utf-8")
    except OSError as error:
        raise Failure("file_error", f"Cannot put the draft in a copy of .berry/agents: {error}.") from error


async def _check(context: ToolContext, input: JsonObject) -> JsonObject:
    from tempfile import TemporaryDirectory

    output = Output()
    child = Child(context, output)
    with TemporaryDirectory(prefix="berry-draft-", ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch, "agents").resolve()
        await asyncio.to_thread(_lay_out, context.scope.folder / ".berry" / "agents", copy, input.get("files", {}))
        # A case that is stopped cannot remove its own scratch folder.
        # The session's PATH and PYTHONPATH may lead into the workspace, and this runs outside the sandbox, unasked.
        paths = os.pathsep.join(map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))))
        python = ("/usr/bin/env", f"TMPDIR={scratch}", f"PYTHONPATH={paths}", sys.executable)
        check = (*python, "-P", "-X", "utf8", "-m", "berry_tui.authoring.drafts")
        async with child.running(shlex.join(map(str, (*check, *context.home, copy, input["agent"])))):
            in_time = await happens(child.exited, CHECK_SECONDS)
    report = output.ends(REPORT_BYTES).replace(f"{copy}/", "").strip()
    if not in_time:
        report += f"\nThe next case was stopped after {CHECK_SECONDS} s. Look for a loop that never ends."
    return {"passed": in_time and not child.status, "report": report}


CHECK_TOOL = Tool(
    name="runtime.agents.check",
    description="Build an agent of .berry/agents and run its cases, as if `files` were saved there.",
    input=fields(["agent"], agent=_NAME, files=_DRAFTS | {"description": "Texts by their path in that folder."}),
    act=_check,
    effect="outside",
    recover=stop_leftover,
)
