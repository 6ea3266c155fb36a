"""Whatever an agent can change without asking can be put back."""

from contextlib import suppress

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.review import Selection
from berry_tui.tools.tracking import versions
from tests.support.trees import plant, tree

CARELESS = [
    ("process.run", {"command": "rm -rf * .[a-z]*"}),
    ("process.run", {"command": "mv data moved; echo x > moved/big; rm -rf moved"}),
    ("process.run", {"command": "mv data moved; mv app elsewhere; chmod -R 700 ."}),
    ("files.delete", {"path": "data/big"}),
    ("files.delete", {"path": "data", "recursive": True}),
    ("files.delete", {"path": "app", "recursive": True}),
    ("files.write", {"path": "data/big", "content": "x"}),
    ("files.move", {"path": "data", "to": "moved"}),
]


async def test_careless_calls_are_stopped_or_undone(auto, berry, workspace, monkeypatch):
    monkeypatch.setattr(versions, "MOST_FILE_BYTES", 1000)
    files = {"a": "a", "data/big": "x" * 2000, "data/small": "s", "app/.env": "KEY=value-of-a-key", "app/main": "m"}
    before = plant(workspace, files | {"app/lib/.git/HEAD": "ref: refs/heads/main\n"})
    undone = []
    for name, input in CARELESS:
        with suppress(Failure):
            await auto.call(name, **input)
        done = await berry.do(commands.Undo, Selection(), True)
        assert (tree(workspace), done.notes) == (before, []), input
        undone.append(done.acts)
    assert undone[0] and undone[2]


@pytest.mark.parametrize("inside_it", [False, True])
async def test_an_added_folder_is_on_record(auto, berry, tmp_path, inside_it):
    before = plant(other := tmp_path / "other", {"a": "a", "work/b": "b"})
    await auto.open(folder=str(other / "work" if inside_it else berry.workspace))
    await berry.do(commands.AddFolder, str(other))
    await auto.output(f"rm {other}/a; echo x >> {other}/work/b")
    paths = [file.path for file in (await berry.do(commands.ListChanges)).files]
    assert paths == [f"{other}/a", "b" if inside_it else f"{other}/work/b"]
    await berry.do(commands.Undo, Selection(), True)
    assert tree(other) == before
