import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.masking import remember_key
from berry_tui.protocol.commands import Fork, Start, Undo
from berry_tui.protocol.events import Acting, Noted
from berry_tui.tools.reversal import reversal, take_back
from berry_tui.tools.workspace import Place
from tests.support.harness import PORTS, calls, js, task

ORIGINAL = b"\xef\xbb\xbfone\r\ntwo\r\ncaf\xe9\r\n"


@pytest.fixture
def notes(workspace):
    path = workspace / "notes.txt"
    path.write_bytes(ORIGINAL)
    path.chmod(0o750)
    return path


@pytest.fixture
async def change(berry):
    """Has a task make a change, and gives the number of the first event that belongs to it."""
    berry.routines(
        lead=js("await tools.writer(input); await context.receive()", task("writer")),
        writer=js("await tools['content' in input ? 'files.write' : 'files.edit'](input)", "files.write", "files.edit"),
    )
    await berry.open(grants=("files.*",))

    async def change(path, **input):
        run = await berry.do(Start, "lead", {"path": path, **input})
        await berry.result(run)
        return int(run)

    return change


async def test_edits_are_taken_back_from_an_event_on_and_twice_harmlessly(berry, change, notes, workspace):
    first = await change("notes.txt", old="one", new="1")
    second = await change("notes.txt", content="all new\n")
    await change("a/b/new.txt", content="x")
    await change("a/other.txt", content="y")
    await change("notes.txt", old="new", new="newer")
    assert await berry.do(Undo, second) == ["Removed a/other.txt.", "Removed a/b/new.txt.", "Restored notes.txt."]
    assert (notes.read_bytes(), list(workspace.iterdir())) == (ORIGINAL.replace(b"one", b"1"), [notes])
    assert (await berry.do(Undo, first))[-1] == "Restored notes.txt."
    assert all("already" in line for line in await berry.do(Undo, first))
    assert (notes.read_bytes(), notes.stat().st_mode & 0o777) == (ORIGINAL, 0o750)
    assert len(berry.events(Noted, code="undone")) == 2


@pytest.mark.parametrize("how", ["written", "removed", "linked"])
async def test_a_file_that_has_changed_since_is_left_alone(berry, change, notes, workspace, how):
    await change("notes.txt", content="mine\n")
    moved = notes.rename(workspace / "moved.txt")
    if how == "written":
        notes.write_text("theirs")
    elif how == "linked":
        notes.symlink_to(moved)
    before = {path: path.read_bytes() for path in workspace.iterdir()}
    assert await berry.do(Undo, 1) == ["Left notes.txt alone: it has changed since it was edited."]
    assert {path: path.read_bytes() for path in workspace.iterdir()} == before


async def test_a_change_between_two_edits_is_kept(berry, change, notes):
    await change("notes.txt", content="first\n")
    notes.write_text("theirs\n")
    berry.routines(reader=js("await tools['files.read'](input)", "files.read"))
    await berry.result(await berry.do(Start, "reader", {"path": "notes.txt"}))
    await change("notes.txt", content="second\n")
    assert "in part" in (await berry.do(Undo, 1))[0]
    assert notes.read_text() == "theirs\n"


async def test_it_works_after_a_crash_and_in_a_fork(berry, change, notes):
    notes.write_text(large := "line\n" * 1000)
    await change("notes.txt", content="short")
    await berry.crash()
    await berry.open(berry.session)
    await berry.open(await berry.do(Fork))
    assert await berry.do(Undo, 1) == ["Restored notes.txt."]
    assert notes.read_text() == large


async def test_only_what_is_replaced_is_stored_and_only_once(berry, change, notes):
    notes.write_text("KEY=abc\n" + "a" * 3000)
    for letter in "baba":
        await change("notes.txt", content="KEY=abc\n" + letter * 3000)
    assert {len(event.replaced) for event in berry.events(Acting)} == {0, 4000}
    query = "SELECT count(DISTINCT digest), max(length(body)) FROM events WHERE kind = 'acting'"
    [(digests, longest)] = await berry.host.services.database.read(query)
    assert (digests, longest < 1000) == (2, True)


async def test_no_part_of_a_key_is_kept(berry, change, notes):
    remember_key("sk-undo-0123456789")
    notes.write_text("KEY=sk-undo-0123456789\n")
    await change("notes.txt", content="KEY=sk-other\n")
    assert not any(event.replaced for event in berry.events(Acting))
    assert "replaced a key" in (await berry.do(Undo, 1))[0]
    assert notes.read_text() == "KEY=sk-other\n"


async def test_the_agent_hears_of_it_with_the_next_message(berry, notes):
    berry.routines(agent={"tools": ["files.edit"], "port": PORTS})
    berry.replies(agent=[calls(("files.edit", {"path": "notes.txt", "old": "one", "new": "1"})), "done", "I see"])
    await berry.chat("agent", grants=("files.edit",))
    await berry.say("edit")
    await berry.settle()
    await berry.do(Undo, 1)
    await berry.say("and now?")
    assert "undid your edits. Restored notes.txt." in berry.told("agent")[-1]


contents = st.text("ab", max_size=6).map(str.encode)


@given(st.none() | contents, st.lists(contents, min_size=1, max_size=5))
def test_any_series_of_changes_is_taken_back(original, versions):
    with tempfile.TemporaryDirectory() as folder:
        place = Place(Path(folder).resolve() / "a", "a", "", "")
        reversals = [reversal(place, *pair) for pair in zip([original, *versions], versions, strict=False)]
        place.path.write_bytes(versions[-1])
        for _ in range(2):
            take_back(reversals)
            assert (place.path.read_bytes() if place.path.exists() else None) == original


@pytest.mark.parametrize("between", ["restart", "fork"])
@pytest.mark.parametrize(("tool", "input"), [("files.read", {}), ("files.write", {"content": "first\n"})])
async def test_a_file_changed_since_an_earlier_day_is_not_overwritten(berry, notes, between, tool, input):
    berry.routines(use=js("await tools[input.tool](input.input)", "files.read", "files.write"))
    await berry.run("use", {"tool": tool, "input": {"path": "notes.txt", **input}}, grants=("files.write",))
    session = await berry.do(Fork) if between == "fork" else berry.session
    await berry.crash()
    notes.write_text("theirs\n")
    await berry.open(session, grants=("files.write",))
    run = await berry.do(Start, "use", {"tool": "files.write", "input": {"path": "notes.txt", "content": "mine\n"}})
    with pytest.raises(Failure, match="changed since you read it"):
        await berry.result(run)
    assert notes.read_text() == "theirs\n"
