"""Moving and deleting, under the same guards and rules as an edit."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.events import Ended
from berry_tui.tools.scope import Policy
from tests.support.harness import PORTS, calls
from tests.support.tool_context import Session


@pytest.fixture
def session(workspace, home):
    (workspace / "src/deep").mkdir(parents=True)
    for name in ("src/a.py", "src/deep/b.py", "notes"):
        (workspace / name).write_text(f"{name}\n")
    return Session(workspace, home)


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


async def code_of(session, name, **input):
    with pytest.raises(Failure) as caught:
        await session.call(name, **input)
    return caught.value.code


async def test_files_and_folders_are_moved_and_deleted(session, workspace):
    moved = await session.call("files.move", path="src", to="lib/core")
    assert moved == {"path": "src", "to": "lib/core", "files": 2}
    await session.call("files.move", path="notes", to="lib")
    assert "-src/a.py" in (await session.access("files.delete", path="lib/core/a.py")).detail
    await session.call("files.delete", path="lib/core/a.py")
    assert tree(workspace) == ["lib/core/deep/b.py", "lib/notes"]
    assert await code_of(session, "files.delete", path="lib") == "not_a_file"
    assert await session.call("files.delete", path="lib", recursive=True) == {"path": "lib", "files": 2}
    assert not list(workspace.iterdir())


async def test_nothing_is_lost_to_a_slip(session, workspace):
    before = tree(workspace)
    assert await code_of(session, "files.move", path="notes", to="src/a.py") == "conflict"
    assert await code_of(session, "files.move", path="notes", to="src/a.py/x") == "file_error"
    assert await code_of(session, "files.move", path="src", to="src/deep") == "invalid_input"
    assert await code_of(session, "files.move", path="note", to="b") == "not_found"
    assert await code_of(session, "files.move", path="notes", to="a\0") == "invalid_input"
    for path in (".", "", "src/..", ".."):
        assert await code_of(session, "files.delete", path=path, recursive=True) == "invalid_input"
    await session.call("files.read", path="notes")
    (workspace / "notes").write_text("theirs")
    assert await code_of(session, "files.delete", path="notes") == "conflict"
    await session.access("files.delete", path="src", recursive=True)
    (workspace / "src/deep/b.py").write_text("written while the question was open")
    with pytest.raises(Failure, match="changed while"):
        await session.act("files.delete", path="src", recursive=True)
    assert tree(workspace) == before


async def test_a_link_goes_and_what_it_leads_to_stays(session, workspace):
    (workspace / "link").symlink_to("src")
    (workspace / "src/deep/up").symlink_to("..")
    await session.call("files.move", path="link", to="other")
    await session.call("files.delete", path="other/", recursive=True)
    await session.call("files.delete", path="src/deep", recursive=True)
    assert tree(workspace) == ["notes", "src/a.py"] and not (workspace / "other").is_symlink()


async def test_rules_must_allow_both_ends(session, workspace):
    (workspace / ".env").write_text("TOKEN=hush")
    assert await session.allowed(["files.move:src/"], "files.move", path="src/a.py", to="src/c.py")
    for path, to in [("src/a.py", "c.py"), ("notes", "src/c")]:
        assert not await session.allowed(["files.move:src/"], "files.move", path=path, to=to)
    for path, to in [(".env", "open"), ("notes", "../out"), ("notes", ".git/hooks/x"), (".env", "../out")]:
        assert not await session.allowed(["files.*"], "files.move", path=path, to=to)
    assert not await session.allowed(["files.move:.env"], "files.move", path=".env", to="../out")
    deleting = await session.access("files.delete", path=".env")
    assert deleting.guarded and "hush" not in deleting.detail


@pytest.mark.parametrize("tool", ["write", "edit", "*"])
async def test_a_file_that_may_not_be_changed_cannot_go_alone_or_with_its_folder(session, tool):
    session.policy = Policy(deny=(f"files.{tool}:src/deep/b.py", f"files.{tool}:kept/"))
    for path in ("src/deep/b.py", "src"):
        assert await code_of(session, "files.delete", path=path, recursive=True) == "denied"
        assert await code_of(session, "files.move", path=path, to="other") == "denied"
    assert await code_of(session, "files.move", path="notes", to="kept/notes") == "denied"


async def test_a_move_uncovers_nothing(session, workspace):
    session.policy = Policy(deny=("files.read:notes",))
    assert await code_of(session, "files.move", path="notes", to="open") == "denied"
    (workspace / "src/deep/.env").touch()
    assert await code_of(session, "files.move", path="src", to="open") == "guarded"
    assert await code_of(session, "files.delete", path="src", recursive=True) == "guarded"


@pytest.mark.parametrize("mode", ["ask", "accept-edits", "read-only"])
async def test_a_model_moves_a_file_that_it_has_read_and_goes_on_with_it(berry, session, workspace, mode):
    berry.routines(talk={"port": PORTS, "tools": ["files.read", "files.write", "files.move", "files.delete"]})
    batch = [
        ("files.read", {"path": "src/a.py"}),
        ("files.move", {"path": "src/a.py", "to": "src/deep/c.py"}),
        ("files.move", {"path": "src/deep/c.py", "to": "src/d.py"}),
        ("files.write", {"path": "src/d.py", "content": "new"}),
        ("files.delete", {"path": "notes"}),
    ]
    berry.replies(talk=[calls(*batch), "Done."])
    await berry.chat("talk", mode=mode, grants=("files.write",))
    await berry.send("go")
    if mode == "ask":
        await berry.answer("session", "move src/a.py to src/deep/c.py?")
        await berry.answer("once", "delete notes?")
    await berry.turn_end()
    if mode == "read-only":
        assert [one.error.code for one in berry.events(Ended) if one.error] == ["read_only"] * 4
    else:
        assert tree(workspace) == ["src/d.py", "src/deep/b.py"] and (workspace / "src/d.py").read_text() == "new"
        assert "Moved src/a.py to src/deep/c.py." in berry.told("talk")[1]
