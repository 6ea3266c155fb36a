"""What can be checked of the macOS sandbox on any system: its profile, and that it is not relied on unproven."""

import re
import sys

import pytest

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.tools.sandbox import seatbelt, site
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.sandbox.map import map_of
from berry_tui.tools.sandbox.service import Sandboxes
from berry_tui.tools.scope import Policy, Scope
from berry_tui.tools.tracking.service import Tracking

STRING = r'"(?:[^"\\]|\\.)*"'


@pytest.fixture
def scope(workspace, tmp_path, home):
    (folder := workspace.resolve() / 'a") (allow default) \\').mkdir()
    scope = Scope(folder, Environment({"HOME": str(tmp_path / "person"), "PATH": "/usr/bin:/bin"}), Policy("auto"))
    yield scope
    map_of(scope, home).own.remove()


def test_a_path_stays_text_and_denials_come_last(scope, home):
    covers = Covers({f"{scope.folder}/.env": ""}, {f"{scope.folder}/.git": ""}, {f"{scope.folder}/.mcp.json": ""})
    lines = seatbelt.profile(map_of(scope, home), covers, [5432]).splitlines()
    bare = [re.sub(STRING, "", line) for line in lines]
    assert all(line.count("(") == line.count(")") and "allow default" not in line for line in bare)
    last_allowed = max(number for number, line in enumerate(bare) if line.startswith("(allow"))
    for name in ("/.env", "/.git", "/.mcp.json", "localhost:5432"):
        assert any(line.startswith("(deny") and f'{name}")' in line for line in lines[last_allowed:])


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for sandbox-exec")
async def test_a_profile_that_stops_nothing_fails_the_probes(scope, home, tmp_path, monkeypatch):
    (program := tmp_path / "sandbox-exec").write_text('#!/bin/sh\nshift 2; exec "$@"')
    program.chmod(0o755)
    for module in (site, seatbelt):
        monkeypatch.setattr(module, "SEATBELT", str(program))
    monkeypatch.setattr(site, "sandbox_program", lambda scope: str(program))
    monkeypatch.setattr("berry_tui.tools.sandbox.obstacles.sandbox_program", lambda scope: str(program))
    sandboxes = Sandboxes(home, lambda: Tracking(home))
    with pytest.raises(Failure, match="could read a secret file"):
        await sandboxes.prove(scope)
    await sandboxes.close()
