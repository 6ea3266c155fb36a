"""What the file tools change is on record, wherever it is."""

import os
from base64 import b64encode

import pytest

from berry_tui.base import masking
from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Fork, Move, Undo
from berry_tui.protocol.events import Acting, Noted
from berry_tui.protocol.review import Selection
from berry_tui.tools.disk import fingerprint
from tests.support.trees import holders, plant, tree

ORIGINAL = b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n"


@pytest.fixture
def notes(workspace):
    path = workspace / "notes.txt"
    path.write_bytes(ORIGINAL)
    path.chmod(0o750)
    return path


async def test_edits_are_taken_back_from_an_event_on_and_twice_harmlessly(berry, job, notes, workspace):
    first = await job.use("files.edit", path="notes.txt", old="one", new="1")
    second = await job.use("files.write", path="notes.txt", content="all new\n")
    await job.use("files.write", path="a/b/new.txt", content="x")
    await job.use("files.write", path="a/other.txt", content="y")
    await job.use("files.edit", path="notes.txt", old="new", new="newer")
    assert await job.undo(since=second) == ["Removed a/b/new.txt.", "Removed a/other.txt.", "Restored notes.txt."]
    assert (notes.read_bytes(), list(workspace.iterdir())) == (ORIGINAL.replace(b"one", b"1"), [notes])
    assert (await job.undo(since=first), await job.undo(since=first)) == (["Restored notes.txt."], [])
    assert (notes.read_bytes(), notes.stat().st_mode & 0o777) == (ORIGINAL, 0o750)
    assert len(berry.events(Noted, code="undone")) == 2


async def test_moves_and_deletions_are_taken_back(job, workspace):
    before = plant(workspace, {"src/a": "a", "src/deep/b": "b", "c": "c"})
    await job.use("files.move", path="src", to="new/lib")
    await job.use("files.delete", path="new/lib/deep", recursive=True)
    await job.use("files.delete", path="c")
    await job.undo()
    assert tree(workspace) == before


async def test_an_edit_is_on_record_where_commands_are_not(berry, job, workspace, tmp_path):
    plant(workspace, {"node_modules/p/index.js": "old"})
    before = plant(outside := tmp_path / "outside", {"a": "old"})
    await berry.open(grants=("files.write", f"files.write:{outside}"))
    for path in ("node_modules/p/index.js", f"{outside}/a", f"{outside}/new/b"):
        await job.use("files.write", path=path, content="new")
    await job.undo()
    assert (tree(outside), (workspace / "node_modules/p/index.js").read_text()) == (before, "old")


@pytest.mark.parametrize("how", ["written", "removed", "linked"])
async def test_a_file_that_has_changed_since_is_left_alone(job, notes, workspace, how):
    await job.use("files.write", path="notes.txt", content="mine\n")
    moved = notes.rename(workspace / "moved.txt")
    if how == "written":
        notes.write_text("theirs")
    elif how == "linked":
        notes.symlink_to(moved)
    before = tree(workspace)
    [line] = await job.undo()
    assert line.startswith("Left notes.txt alone: it has")
    assert tree(workspace) == before


async def test_a_change_between_two_edits_is_kept(job, notes):
    await job.use("files.write", path="notes.txt", content="first\n")
    notes.write_text("theirs\n")
    await job.use("files.read", path="notes.txt")
    await job.use("files.write", path="notes.txt", content="second\n")
    assert "in part" in (await job.undo())[0]
    assert notes.read_text() == "theirs\n"


async def test_an_undo_is_refused_if_it_would_no_longer_do_what_was_shown(berry, job, notes):
    await job.use("files.edit", path="notes.txt", old="one", new="1")
    shown = await job.preview()
    notes.write_bytes(edited := notes.read_bytes() + b"mine\r\n")
    with pytest.raises(Failure, match="have changed since that was shown"):
        await berry.do(Undo, Selection(), plan=shown.id)
    assert notes.read_bytes() == edited


async def test_it_works_after_a_crash_in_a_fork_whose_folder_has_moved(berry, job, notes, workspace):
    await job.use("files.write", path="notes.txt", content="short")
    await berry.crash()
    await berry.open(berry.session)
    await berry.open(await berry.do(Fork))
    await berry.do(Move, str(moved := workspace.rename(workspace.with_name("moved"))))
    assert (await job.undo(), (moved / "notes.txt").read_bytes()) == (["Restored notes.txt."], ORIGINAL)


@pytest.mark.parametrize("still_known", [True, False])
async def test_a_key_is_not_stored_and_comes_back_while_it_is_known(job, notes, home, monkeypatch, still_known):
    monkeypatch.setattr(masking, "_keys", {})
    masking.remember_key("sk-undo-0123456789")
    notes.write_text("KEY=sk-undo-0123456789\n")
    await job.sh("echo KEY=none > notes.txt")
    assert (await job.diffs())[0].hunks[0].lines[0] == f"-KEY={masking.MASK}\n"
    if not still_known:
        monkeypatch.setattr(masking, "_keys", {})
    [line] = await job.undo()
    assert ("held a key" not in line, "sk-undo" in notes.read_text()) == (still_known, still_known)
    assert not holders(home.data, "sk-undo-0123456789")


async def test_edits_that_the_first_release_recorded_are_shown_and_taken_back(berry, job, workspace):
    before = plant(workspace, {"a": "one two three\n"})
    await job.use("files.read", path="a")
    journal = berry.host._owned.sessions[berry.session].journal
    for name, old, new, head, tail, folders in [
        ("a", b"one two three\n", b"one 2 three\n", 4, 7, 0),
        ("a", b"one 2 three\n", b"1 2 three\n", 0, 9, 0),
        ("d/e/new", None, b"new\n", 0, 0, 2),
    ]:
        plant(workspace, {name: new})
        change = {"path": b64encode(os.fsencode(workspace / name)).decode(), "subject": name, "kept": True}
        change |= {"before": fingerprint(old), "after": fingerprint(new), "head": head, "tail": tail}
        replaced = b64encode((old or b"")[head : len(old or b"") - tail]).decode()
        journal.record(Acting("2.1", {"change": change | {"folders": folders}}, replaced))
    await job.sh("echo four >> a")
    assert (await job.diffs(path="a"))[0].hunks[0].lines == ["-one two three\n", "+1 2 three\n", "+four\n"]
    after = tree(workspace)
    assert (await job.undo(), tree(workspace)) == (["Restored a.", "Removed d/e/new."], before)
    await job.undo(redo=True)
    assert tree(workspace) == after


@pytest.mark.parametrize("between", ["restart", "fork"])
@pytest.mark.parametrize(("tool", "input"), [("files.read", {}), ("files.write", {"content": "first\n"})])
async def test_a_file_changed_since_an_earlier_day_is_not_overwritten(berry, job, notes, between, tool, input):
    await job.use(tool, path="notes.txt", **input)
    session = await berry.do(Fork) if between == "fork" else berry.session
    await berry.crash()
    notes.write_text("theirs\n")
    await job.open(session)
    with pytest.raises(Failure, match="changed since you read it"):
        await job.use("files.write", path="notes.txt", content="mine\n")
    assert notes.read_text() == "theirs\n"
