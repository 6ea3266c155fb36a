import subprocess
import sys
from pathlib import Path

import pytest

from berry_tui.runtime.builtin.registry import ALL_TOOLS

REFERENCE = (Path(__file__).parents[2] / "docs" / "tools.md").read_text()


@pytest.mark.parametrize("tool", ALL_TOOLS.values(), ids=ALL_TOOLS)
def test_the_reference_has_every_tool_with_its_inputs(tool):
    [row] = [
        line for line in REFERENCE.splitlines() if line.startswith("| ") and f"`{tool.name}`" in line.split("|")[1]
    ]
    given = row.split("|")[2]
    assert [name for name in tool.input.get("properties", ()) if name not in given] == []


def test_knowing_the_tools_imports_nothing_heavy():
    heavy = {"httpx", "psutil", "html_to_markdown", "difflib", "importlib.metadata"}
    source = f"import sys, berry_tui.tools.registry; print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", source], text=True).split() == []
