"""A file is found under the name that a model would type for it."""

import re
from unicodedata import normalize

import pytest

from berry_tui.base.failure import Failure
from berry_tui.tools.scope import Policy
from tests.support.tool_context import Session


@pytest.fixture
def session(workspace, home):
    return Session(workspace, home)


@pytest.mark.parametrize(
    ("real", "typed"),
    [
        ("Capture at 9.15.02\u202fAM.txt", "Capture at 9.15.02 AM.txt"),
        (normalize("NFD", "Résumés/한글.txt"), "Résumés/한글.txt"),
        ("café.txt", normalize("NFD", "café.txt")),
        ("Capture d’écran – 1.txt", "Capture d'écran - 1.txt"),
        ("資料（1）\u3000案.txt", "資料(1) 案.txt"),
        ("caf\udce9.txt", "caf\ufffd.txt"),
        ("app/[id]/page.txt", "app/[id]/page.txt"),
    ],
)
async def test_a_name_with_one_meaning_is_taken(session, workspace, real, typed):
    (workspace / real).parent.mkdir(parents=True, exist_ok=True)
    (workspace / real).write_text("one\n")
    assert (await session.call("files.read", path=typed))["content"] == "one\n"
    for input in ({"path": typed}, {"glob": typed}):
        assert len((await session.call("files.search", pattern="one", **input))["matches"]) == 1
    await session.call("files.edit", path=typed, old="one", new="two")
    await session.call("files.write", path=typed, content="three")
    assert [path.read_text() for path in workspace.rglob("*.txt")] == ["three"]


@pytest.mark.parametrize(
    ("names", "asked"),
    [(["a\u00a0b.txt", "a\u202fb.txt"], "a b.txt"), (["d\u0430ta.txt"], "data.txt"), (["notes  1.txt"], "notes 1.txt")],
)
async def test_a_suggestion_looks_different_and_can_be_typed(session, workspace, names, asked):
    for name in names:
        (workspace / name).write_text(name)
    with pytest.raises(Failure, match="does not exist") as failure:
        await session.call("files.read", path=asked)
    offered = re.search(r"Did you mean (.*)\?", failure.value.message)[1].split(" or ")
    assert all(name.isascii() and "\\u" in name for name in offered)
    assert [(await session.call("files.read", path=name))["content"] for name in offered] == names


@pytest.mark.parametrize(
    ("real", "given"),
    [("caf\udce9.txt", "caf\ufffd.txt"), ("caf\udce9.txt", r"caf\udce9.txt"), ("a–b.txt", r"a\u2013b.txt")],
)
async def test_a_file_is_moved_and_deleted_by_the_name_that_berry_gives_for_it(session, workspace, real, given):
    (workspace / real).touch()
    await session.call("files.move", path=given, to="done/")
    assert list(workspace.rglob("*.txt")) == [workspace / "done" / real]
    await session.call("files.delete", path=f"done/{given}")
    assert not list(workspace.rglob("*.txt"))


async def test_a_file_whose_name_is_visibly_another_is_not_replaced_unread(session, workspace):
    (workspace / "a–b.txt").write_text("theirs")
    with pytest.raises(Failure, match=r"a\\u2013b"):
        await session.call("files.write", path="a-b.txt", content="mine")


async def test_a_look_alike_is_no_way_round_the_guard_or_a_rule(session, workspace):
    (workspace / ".env").touch()
    assert (await session.access("files.read", path=".e\u200bnv")).guarded
    (workspace / normalize("NFD", "privé")).write_text("needle")
    session.policy = Policy(deny=("files.read:privé",))
    assert (await session.call("files.search", pattern="needle"))["matches"] == []
