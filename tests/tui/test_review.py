"""The review screen, on a real host and real files."""

import random
from contextlib import asynccontextmanager

import pytest
from textual import events

from berry_tui.protocol.commands import ListChanges, PreviewUndo, ReadDiff, Send, Undo
from berry_tui.protocol.events import Noted
from berry_tui.protocol.review import FileChange, FileDiff, Hunk, Review, TurnChanges, UndoAction, UndoPlan
from tests.tui.conftest import ROUTINES
from tests.tui.screen import call

LINES = "".join(f"value_{number} = {number}\n" for number in range(1, 41))
DONE = {"text": "Done."}


def run(command):
    return call("process.run", {"command": command})


TWO_HUNKS = run("sed -e 's/= 3$/= 333/' -e 's/= 30$/= 3000/' a.py > t && mv t a.py && echo new > b.txt")


@pytest.fixture
def review(berry, workspace):
    """The review of a session with one turn for each of these calls."""
    (workspace / "a.py").write_text(LINES)

    @asynccontextmanager
    async def start(*calls, size=(80, 24), then=(), **replies):
        lead = [reply for number, one in enumerate(calls) for reply in (one, {"text": f"Done {number}."})]
        async with berry(size=size, lead=[*lead, *then], **replies) as screen:
            await screen.type("/permissions allow process.run\n")
            for number in range(len(calls)):
                await screen.type(f"step {number}\n")
                await screen.shows(f"Done {number}.")
            await screen.until(lambda: not screen.chat.session.state.runs)
            await screen.type("/diff\n")
            await screen.shows("Changes")
            yield screen

    return start


async def undo(screen, question, key="u"):
    await screen.type(key)
    await screen.shows(question, "enter do it")
    await screen.press("enter")


@pytest.mark.parametrize("size", [(80, 24), (140, 45)])
async def test_a_hunk_is_undone_and_put_back(review, workspace, size):
    async with review(TWO_HUNKS, size=size) as screen:
        await screen.shows("2 files  +3 −2", "▾ step 0", "M a.py", "A b.txt", "3 +value_3 = 333")
        changed = (workspace / "a.py").read_text()
        await screen.type("\nn")
        await screen.shows("hunk 2 of 2", "30 +value_30 = 3000")
        await undo(screen, "Undo hunk 2 of a.py?")
        await screen.shows("hunk 1 of 1")
        assert (workspace / "a.py").read_text() == LINES.replace("= 3\n", "= 333\n")
        await undo(screen, "Redo what", "r")
        await screen.shows("of 2")
        assert (workspace / "a.py").read_text() == changed


async def test_a_file_and_a_turn_are_undone_and_the_persons_edit_stays(review, workspace):
    async with review(TWO_HUNKS, run("echo one > c.txt; echo two > d.txt")) as screen:
        await screen.shows("❯   A c.txt")
        (workspace / "a.py").write_text((workspace / "a.py").read_text().replace("= 15\n", "= mine\n"))
        await undo(screen, "Remove c.txt")
        await screen.shows("❯   A d.txt")
        await screen.press("down")
        await undo(screen, "Undo the turn “step 0”?")
        await screen.hides("▾ step 0")
        assert sorted(path.name for path in workspace.iterdir()) == ["a.py", "d.txt"]
        assert (workspace / "a.py").read_text() == LINES.replace("= 15\n", "= mine\n")


async def test_a_task_is_listed_in_its_turn_and_undone_alone(review, workspace, monkeypatch):
    monkeypatch.setitem(ROUTINES, "worker", ROUTINES["worker"].replace("runtime.user.request", "process.run"))
    both = {"calls": [*run("echo 1 > own.txt")["calls"], *call("worker", "write notes")["calls"]]}
    async with review(both, then=[DONE], worker=[run("echo 2 > notes.txt"), DONE], size=(140, 45)) as screen:
        await screen.shows("A own.txt", "  ▾ worker", "A notes.txt")
        await screen.press("down")
        await undo(screen, "Undo the task")
        await screen.hides("A notes.txt")
        assert (workspace / "own.txt").exists() and not (workspace / "notes.txt").exists()


async def test_words_typed_into_the_review_undo_nothing(review, workspace):
    async with review(TWO_HUNKS) as screen:
        await screen.shows("M a.py")
        await screen.type("u")
        await screen.shows("enter do it")
        await screen.type("e")
        await screen.hides("Undo a.py?")
        await screen.press("enter")
        await screen.shows("hunk 1 of 2")
        await screen.press("escape", "escape")
        await screen.shows("Done 0.")


def played_review(host, files, hunks):
    host.answers[ListChanges] = Review(files, [TurnChanges(1, "Do it", files, [])])
    host.answers[ReadDiff] = [FileDiff(file, hunks) for file in files[:1] + files[-1:]]


async def test_a_comment_goes_with_its_line_and_attaches_nothing_that_the_line_names(played, host, tmp_path):
    (tmp_path / "private").write_text("Not for the model")
    line = f"see @{tmp_path}/private"
    played_review(host, [FileChange("src/a.py", "changed", added=1)], [Hunk("h", 7, 7, [" a\n", f"+{line}\n"])])
    async with played() as screen:
        await screen.type("/diff\n")
        await screen.shows("8 +see")
        await screen.type("\nc")
        await screen.shows("comment on a.py:8")
        await screen.type("/why this?\n")
        await screen.until(lambda: host.sent(Send))
        assert host.sent(Send)[0].content == f"About src/a.py:8\n```\n{line}\n```\n/why this?"
        await screen.shows("undo hunk")


@pytest.mark.parametrize(("key", "unsure"), [("enter", False), ("A", True)])
async def test_what_may_be_the_persons_own_takes_a_key_of_its_own(played, host, key, unsure):
    played_review(host, [FileChange("a.py", "changed", added=1, unsure=True)], [])
    actions = [*(UndoAction(f"f{n}", "remove") for n in range(99)), UndoAction("a.py", "restore", unsure=True)]
    host.answers[PreviewUndo] = host.answers[Undo] = UndoPlan("plan", actions, [])
    async with played() as screen:
        await screen.type("/diff\n")
        await screen.shows("may be yours")
        await screen.type("u")
        await screen.shows("a.py, this change may be your own")
        await screen.press(key)
        await screen.until(lambda: [(one.unsure, one.plan) for one in host.sent(Undo)] == [(unsure, "plan")])


@pytest.mark.parametrize("size", [(40, 14), (140, 45)])
async def test_thousands_of_files_and_a_huge_one_with_odd_text(played, host, size):
    files = [FileChange(f"d/\x1b[2J\n{number}.py", "added", added=1) for number in range(5000)]
    lines = ["+" + "漢x\x1b]0;t\x07" * 50_000 + "\n", *(f"+n = {number}\n" for number in range(50_000)), "+the end"]
    played_review(host, files, [Hunk("h", 0, 1, lines)])
    async with played(size) as screen:
        await screen.type("/diff\n")
        await screen.shows("5,000 files")
        await screen.press("end", "enter")
        await screen.shows("+漢x")
        assert all(line.isprintable() for line in screen.lines)
        await screen.press("pagedown", "end")
        await screen.shows("50002 +the end")
        assert len(host.sent(ReadDiff)) <= 2


async def test_a_session_with_no_changes_says_so(berry):
    async with berry() as screen:
        await screen.type("/diff\n")
        await screen.shows("No file has changed")
        await screen.type("u\nnv")
        await screen.press("escape")
        await screen.hides("No file has changed")


@pytest.mark.parametrize("seed", range(2))
async def test_any_keys_at_any_size_leave_the_review_standing(played, host, seed):
    pick = random.Random(seed)
    files = [FileChange("a.py", "changed", added=2), FileChange("b", "added", "folder", unsure=True)]
    hunks = [Hunk(str(n), n * 20, n * 20, [" a\n", "-" + "old " * 90 + "\n", "+new"]) for n in range(3)]
    host.answers[PreviewUndo] = host.answers[Undo] = UndoPlan("plan", [UndoAction("a.py", "restore")], [])
    keys = ["up", "down", "left", "right", "enter", "pageup", "pagedown", "home", "end", *"npuUrv[]"]
    async with played() as screen:
        played_review(host, files, hunks)
        await screen.type("/diff\n")
        await screen.shows("a.py")
        for _ in range(25):
            await screen.pilot.resize_terminal(pick.choice([40, 80, 140]), pick.choice([14, 24, 45]))
            played_review(host, files[: pick.randrange(3)], hunks[: pick.randrange(4)])
            host.tell(Noted("Changed"))
            for key in pick.choices(keys, k=8):
                screen.chat.post_message(events.Key(key, key if len(key) == 1 else None))
            await screen.pilot.pause()
        assert screen.chat.parts.body.review and screen.draft == ""
