"""The contributors' page names real files, and its tool works."""

import re
from pathlib import Path

from tests.support.harness import js

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/contributing.md").read_text()


def test_each_path_exists():
    paths = re.findall(r"`(\w+/[\w/.]+)`", PAGE)
    assert (
        paths and [path for path in paths if not ((ROOT / path).exists() or (ROOT / "berry_tui" / path).exists())] == []
    )


async def test_the_example_tool_can_be_called(berry):
    exec(re.search(r"(?s)```python\n(.*?)```", PAGE)[1], names := {})
    berry.tools["files.space"] = names["SPACE_TOOL"]
    berry.routines(room=js("return await tools.files.space({})", "files.space"))
    assert (await berry.run("room"))["bytes"] > 0
