"""Other clients' files, in a scratch user folder and a workspace."""

import pytest

from tests.support.harness import js
from tests.support.mcp_servers import Mock


@pytest.fixture(autouse=True)
def person(berry, tmp_path, monkeypatch):
    folder = tmp_path / "person"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    berry.routines(
        read=js("return await tools['runtime.workspace.read']({})", "runtime.workspace.read"),
        use=js("return await tools['runtime.skills.load'](input)", "runtime.skills.load"),
    )
    return folder


@pytest.fixture
def entry(tmp_path):
    """That of an MCP server with a few tools."""
    return Mock(tmp_path / "starts").entry
