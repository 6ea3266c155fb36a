"""Reviewing and undoing changes works alike in every front end."""

import json
import sqlite3
from contextlib import closing

import pytest

from berry_tui.protocol.values import Settings
from tests.support.harness import PORTS, calls, write_routines
from tests.support.trees import plant, tree


@pytest.fixture
def settings(workspace, tmp_path):
    write_routines(tmp_path / "routines", {"coder": {"port": PORTS, "tools": ["process.run"]}})
    commands = ["echo two | tee -a a.txt; mv b.txt c.txt", "echo new > d.txt"]
    turns = [(calls(("process.run", {"command": line})), {"text": f"Done {n}."}) for n, line in enumerate(commands)]
    (script := tmp_path / "replies.yaml").write_text(json.dumps({"coder": [one for turn in turns for one in turn]}))
    paths = (str(tmp_path / "routines"),)
    return Settings(str(workspace), "coder", paths, grants=("process.run",), replies=str(script), mode="ask")


async def test_a_turns_changes_are_told_shown_undone_and_redone(person, workspace):
    before = plant(workspace, {"a.txt": "one\n", "b.txt": "b\n"})
    await person.enter("/undo", "has changed no files")
    await person.talk("Move it", "Changed 2 files (+1 −0): a.txt, b.txt → c.txt · /diff · /undo")
    first = tree(workspace)
    await person.talk("Add one", "Changed 1 file (+1 −0): d.txt")
    second = tree(workspace)
    if person.kind != "screen":
        await person.enter("/diff", "Move it", "M a.txt  +1 −0", "R b.txt → c.txt", "+two", "Add one")
    await person.enter("/undo", "Undo “Add one”?", "Remove d.txt.", "whatever commands did outside the workspace")
    assert tree(workspace) == second
    await person.choose("Yes", "Removed d.txt.")
    assert tree(workspace) == first
    await person.enter("/redo yes", "Took back the last undo. Restored d.txt.")
    assert tree(workspace) == second
    await person.enter("/undo a.txt yes", "Restored a.txt.")
    await person.enter("/undo nothing.txt", "There is nothing to undo.")
    await person.enter("/undo all yes", "Restored b.txt.")
    assert tree(workspace) == before


async def test_what_an_undo_leaves_is_in_sight_among_many_files(person, workspace):
    plant(workspace, {"a.txt": "one\n", **{f"b.txt/{number}": "" for number in range(30)}})
    await person.talk("Move it", "Changed 31 files")
    (workspace / "c.txt/9").write_text("mine")
    await person.enter("/undo", "Leave c.txt/9 alone", "Restore a.txt.")
    await person.choose("No")
    await person.enter("/rewind")
    await person.choose("Move it", "Left c.txt/9 alone")


async def test_a_rewind_asks_about_what_may_be_the_persons_and_can_be_redone(person, workspace, monkeypatch):
    monkeypatch.setattr("berry_tui.tools.tracking.records.SURE_SECONDS", 0)
    plant(workspace, {"a.txt": "one\n", "b.txt": "b\n"})
    await person.talk("Move it", "Changed 2 files")
    changed = tree(workspace)
    await person.enter("/rewind")
    await person.choose("Move it", "Restore a.txt, this change may be your own.")
    await person.choose("but keep", "Left a.txt alone", "Removed c.txt.")
    assert (sorted(tree(workspace)), (workspace / "a.txt").read_text()) == (["a.txt", "b.txt"], "one\ntwo\n")
    await person.enter("/redo yes", "Restored c.txt.")
    assert tree(workspace) == changed


async def test_a_rewind_whose_plan_has_changed_since_it_was_shown_is_refused(person, workspace, home, monkeypatch):
    monkeypatch.setattr("berry_tui.tools.tracking.records.SURE_SECONDS", 0)
    plant(workspace, {"a.txt": "one\n", "b.txt": "b\n"})
    await person.talk("Move it", "Changed 2 files")
    await person.enter("/rewind")
    await person.choose("Move it", "Restore a.txt, this change may be your own.")
    (workspace / "a.txt").write_text("mine\none\ntwo\n")
    changed = tree(workspace)
    await person.choose("all of it", "Nothing was undone: the files have changed")
    assert tree(workspace) == changed
    with closing(sqlite3.connect(home.database)) as database:
        assert database.execute("SELECT id FROM sessions").fetchall() == [(person.state.id,)]
