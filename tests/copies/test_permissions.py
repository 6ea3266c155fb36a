import pytest

from berry_tui.protocol.commands import Start
from berry_tui.protocol.events import Requested, Started
from tests.support.harness import js


def write(path, content="new"):
    return "files.write", {"path": str(path), "content": content}


def read(path):
    return "files.read", {"path": str(path)}


def deny(home, *rules):
    home.config_file.parent.mkdir(exist_ok=True)
    home.config_file.write_text(f"[permissions]\ndeny = {list(rules)!r}\n")


@pytest.mark.parametrize("answer", ["once", "no"])
async def test_a_merge_asks_once_with_the_diff_also_across_a_restart(team, berry, answer):
    team.write({"a": "old\n"})
    await team.start("echo new | tee a > b; echo hunter2 > x.pem", mode="ask", attended=True)
    team.gates["end"].set()
    request = await berry.question()
    assert (
        request.prompt == "Allow hand a to merge its changes to 3 files into the folder, with x.pem (may hold secrets)?"
    )
    assert "-old\n+new\n" in request.detail and "+++ b/b" in request.detail and "hunter2" not in request.detail
    team.run = await berry.resume()
    await berry.answer(answer)
    message = await team.finish()
    assert len(berry.events(Requested)) == 1
    if answer == "no":
        assert team.tree() == {"a": "old\n"} and message["error"]["code"] == "refused" and team.copy.exists()
    else:
        assert team.tree() == {"a": "new\n", "b": "new\n", "x.pem": "hunter2\n"}


@pytest.mark.parametrize(("changed", "text"), [("copy", "sly\n"), ("folder", "theirs\n")])
async def test_what_changes_while_the_merge_waits_is_not_overwritten_or_slipped_in(team, berry, changed, text):
    team.write({"a": "old\n"})
    await team.start("echo new > a", mode="ask", attended=True)
    team.gates["end"].set()
    await berry.question()
    team.write({"a": text}, getattr(team, changed))
    before = team.tree()
    await berry.answer("once")
    assert (await team.finish())["error"]["code"] == "conflict" and team.tree() == before


@pytest.mark.parametrize(
    ("command", "mode", "grants", "error"),
    [
        ("true", "ask", (), None),
        ("echo x > src/a", "ask", (), "refused"),
        ("echo x > src/a", "ask", ("files.edit:src",), None),
        ("echo x | tee src/a > b", "ask", ("files.edit:src", "files.write:src"), "refused"),
        ("mkdir docs; echo x > docs/b", "ask", ("files.write:docs/b",), None),
        ("rm src/a", "ask", ("files.edit",), "refused"),
        ("mv src/a b", "ask", ("files.move",), None),
        ("rm src/a", "ask", ("files.merge",), None),
        ("echo x > .mcp.json", "accept-edits", (), "refused"),
        ("echo x > .mcp.json", "ask", ("files.*",), "refused"),
        ("echo x > .mcp.json", "ask", ("files.write:.mcp.json",), None),
        ("echo x > b; echo x > db.sqlite", "accept-edits", (), "denied"),
    ],
)
async def test_a_merge_is_allowed_just_where_its_edits_would_be(team, home, command, mode, grants, error):
    deny(home, "files.edit:*.sqlite")
    team.write({"src/a": "a"})
    before = team.tree()
    message = await team.do(command, mode=mode, grants=("process.run", *grants))
    assert message.get("error", {}).get("code") == error
    assert (team.tree() == before) == (error is not None or command == "true")


async def test_rules_and_guarded_paths_mean_the_same_in_the_copy(team, home, berry):
    folder = team.folder
    team.write({".env": "TOKEN=abc", "keys/a.pem": "abc", "hr/pay": "abc", "src/a": "abc", "node_modules/x/i.js": "js"})
    deny(home, f"files.read:{folder}/hr", f"files.write:{folder}/src/fixed")
    expected = [
        *((read(path), "refused") for path in (".env", folder / ".env", home.database, "../.berry-copy/texts")),
        *((write(path), "refused") for path in (".git/hooks/x", "top", "node_modules/x/new.js", "src/.berry/x")),
        *((call, "denied") for call in (read("hr/pay"), write("src/fixed"))),
        *((call, None) for call in (read("keys/a.pem"), read("node_modules/x/i.js"), write(folder / "src/b"))),
        (("process.run", {"command": "cat .env"}), "refused"),
        (("process.run", {"command": "cat src/a"}), None),
    ]
    search = "files.search", {"pattern": "abc", "files_only": True}
    grants = "files.write:src", "files.read:keys/a.pem", "process.run:cat"
    await team.start(*(call for call, _ in expected), search, mode="ask", grants=grants)
    assert not (folder / "src/b").exists()
    stored = b"".join(
        path.read_bytes() for path in team.copy.parent.rglob("*") if path.is_file() and not path.is_symlink()
    )
    assert stored.count(b"abc") - (team.copy.parent / ".berry-copy/base.json").read_bytes().count(b"abc") == 2  # src/a
    *results, found, _ = (await team.finish())["content"]
    assert [result if isinstance(result, str) else None for result in results] == [code for _, code in expected]
    assert found["files"] == ["src/a"] and (folder / "src/b").exists()


async def test_nobody_is_asked_about_a_merge_that_an_earlier_one_puts_in_conflict(team, berry):
    script = """
        for (const text of ["one", "two"]) await tools.hand({calls: [["process.run", {command: `echo ${text} > a`}]]});
        return [await context.receive(), await context.receive()].map((message) => message.error?.code);"""
    berry.routines(top=js(script, {"hand": {"async": True, "copy": True}}))
    run = await berry.start("top", grants=("process.run",))
    await berry.event(Started, 2, name="files.merge")
    await berry.answer("once")
    assert await berry.result(run) == [None, "conflict"] and len(berry.events(Requested)) == 1


async def test_a_lasting_grant_holds_in_the_copy(team, berry):
    hand = {"hand": {"async": True, "copy": True}}
    script = "await tools['files.write']({path: 'd/a', content: ''}); await tools.hand(input); return context.receive()"
    berry.routines(top=js(script, hand, "files.write"))
    run = await berry.start("top", {"calls": [write("d/b")]})
    await berry.answer("always")
    await berry.result(run)
    assert team.tree() == {"d": None, "d/a": "", "d/b": "new"}


async def test_the_caller_can_read_a_kept_copy_but_for_its_secrets(team, berry):
    team.write({"a": "old\n", ".env": "A=1"})
    await team.do("echo mine > a", meanwhile={"a": "theirs\n"})
    search = "files.search", {"pattern": "mine", "path": str(team.copy), "files_only": True}
    calls = [read(team.copy / "a"), search, read(team.copy / ".env"), write(team.copy / "b")]
    mine, found, *refused = await berry.result(await berry.do(Start, "hand", {"calls": calls}))
    assert (mine["content"], found["files"], refused) == ("mine\n", [str(team.copy / "a")], ["refused"] * 2)


async def test_a_task_that_can_change_nothing_gets_no_copy(team, berry):
    assert (await team.do(write("a"), mode="read-only"))["content"][0] == "read_only"
    assert not berry.events(Started, name="runtime.copy.make")


@pytest.mark.parametrize("tool", ["files.merge", "runtime.copy.make"])
async def test_a_routine_cannot_take_the_steps_itself(team, berry, tool):
    berry.routines(hand=js(f"return tools['{tool}']({{}}).catch((error) => error.code)", tool))
    assert (await team.do())["content"] == "usage"
