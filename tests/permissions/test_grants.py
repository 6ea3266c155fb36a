"""Grants and modes, as the person gives them."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.protocol import commands
from berry_tui.protocol.commands import Grant
from berry_tui.protocol.events import Ended, Requested
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.tools.narrowing import narrowing
from berry_tui.tools.rules import allowing, denied
from berry_tui.tools.tool import Access, Tool
from tests.support.harness import PORTS, ManualClock, calls, js

RUN, WRITE = ALL_TOOLS["process.run"], ALL_TOOLS["files.write"]


def run(command):
    return "process.run", {"command": command}


def write(path):
    return "files.write", {"path": path, "content": "new"}


def allows(rule, tool, subject, guarded=False):
    return bool(list(allowing([rule], tool, Access(True, subject, guarded))))


@pytest.fixture
def talk(berry):
    tools = {"port": PORTS, "tools": ["files.read", "files.write", "process.run"]}
    berry.routines(talk=tools, other=tools)

    async def begin(*batch, agent="talk", **settings):
        berry.replies(**{agent: [calls(*batch), "Done."]})
        await berry.chat(agent, **settings)
        await berry.send("go")
        await berry.settle()

    return begin


def waiting(berry):
    return [request.detail if request.detail_language == "bash" else request.prompt for request in requests(berry)]


def requests(berry):
    return list(berry.state.requests.values())


async def answer_about(berry, text, value):
    request = next(one for one in requests(berry) if text in one.prompt + one.detail)
    await berry.do(commands.Answer, request.call, value)
    await berry.settle()


async def test_a_session_grant_releases_the_waiting_calls_that_it_covers(berry, talk):
    await talk(run("ls -a"), run("ls -l"), run("ls; echo more"), run("echo other"))
    assert [choice.description for choice in requests(berry)[0].choices][1] == "commands that start with ls"
    await answer_about(berry, "ls -a", "session")
    assert waiting(berry) == ["ls; echo more"]
    assert [event.value["exit"] for event in berry.events(Ended, name="process.run")] == [0, 0]


async def test_once_is_once_and_no_can_say_what_to_do_instead(berry, talk, workspace):
    await talk(write("docs/a.md"), write("docs/b.md"))
    await answer_about(berry, "docs/a.md", "once")
    await answer_about(berry, "docs/b.md", "put it in notes/")
    assert (workspace / "docs/a.md").exists() and not (workspace / "docs/b.md").exists()
    assert "They said: put it in notes/" in berry.told("talk")[1]


async def test_always_holds_for_that_agent_in_that_folder_until_it_is_revoked(berry, talk, tmp_path):
    await talk(write("docs/a.md"))
    await answer_about(berry, "docs/a.md", "always")
    await berry.stop()
    await talk(write("docs/deep/b.md"), write("docs2/c.md"), write("docs/.env"))
    await answer_about(berry, "docs2/c.md", "once")
    assert "docs/.env" in waiting(berry)[0] and len(berry.events(Requested)) == 2
    await talk(write("docs/d.md"), agent="other")
    assert waiting(berry)
    (tmp_path / "elsewhere").mkdir()
    await talk(write("docs/e.md"), folder=str(tmp_path / "elsewhere"))
    assert waiting(berry)

    await berry.chat("talk")
    grant = Grant("files.write:docs/", "always")
    assert await berry.do(commands.ListGrants) == [grant]
    await berry.do(commands.Revoke, grant)
    await talk(write("docs/f.md"))
    assert waiting(berry)


async def test_grants_are_listed_added_and_revoked_and_survive_a_restart(berry, talk, home):
    home.folder()
    home.config_file.write_text('[permissions]\nallow = ["web.*"]\ndeny = ["process.run:rm"]')
    await talk(run("echo one"), grants=("files.write",))
    await berry.do(commands.AddGrant, Grant("process.run:echo", "session"))
    await berry.turn_end()
    await berry.do(commands.Revoke, Grant("files.write", "session"))
    await berry.restart()
    assert await berry.do(commands.ListGrants) == [
        Grant("process.run:echo", "session"),
        Grant("web.*", "configuration"),
        Grant("process.run:rm", "denied"),
    ]
    await berry.do(commands.Revoke, Grant("process.run:echo", "session"))
    assert berry.state.grants == []
    for rule in ("process.run:", "process.run: ", "process.run:git *", "*:docs", ""):
        with pytest.raises(Failure, match="cannot be granted"):
            await berry.do(commands.AddGrant, Grant(rule, "session"))
    with pytest.raises(Failure, match=r"config\.toml"):
        await berry.do(commands.Revoke, Grant("process.run:rm", "denied"))


async def test_deny_wins_over_every_grant_and_mode(berry, talk, home):
    home.folder()
    home.config_file.write_text('[permissions]\ndeny = ["files.write:*.lock", "process.run:rm *"]')
    for call in (write("deep/uv.lock"), run("cd . && rm x")):
        await talk(call, run("true"), grants=("*",), mode="accept-edits")
        assert [event.error.code for event in berry.events(Ended) if event.error] == ["denied", "skipped"]


async def test_read_only_refuses_effects_but_not_reads_or_the_persons_own_line(berry, talk, workspace):
    (workspace / "a").write_text("tea")
    await talk(write("b"), run("touch c"), ("files.read", {"path": "a"}), grants=("*",), mode="read-only")
    assert berry.told("talk")[1].count("Do not try another way") == 2 and "tea" in berry.told("talk")[1]
    await berry.do(commands.Shell, "touch mine")
    await berry.event(Ended, name="shell")
    assert sorted(path.name for path in workspace.iterdir()) == ["a", "mine"]


async def test_read_only_holds_in_a_run_that_the_output_of_a_line_starts(berry, workspace):
    act = "if (input === 'go') await context.sleep(999); await tools['process.run']({command: '>made', outside: true})"
    berry.routines(talk=js(act, "process.run"))
    await berry.chat("talk", grants=("*",), mode="read-only")
    await berry.send("go")
    await berry.until(lambda: berry.state.main_run)
    await berry.do(commands.Shell, "true")
    await berry.event(Ended, name="shell")
    await berry.do(commands.Cancel, berry.state.main_run.id)
    error = (await berry.event(Ended, 2, name="talk")).error
    assert not (workspace / "made").exists() and error.code == "read_only"


async def test_a_change_of_mode_settles_the_calls_that_wait(berry, talk, workspace):
    await talk(write("a"), write(".env"), write(".git/hooks/x"), write("../out"), run("touch c"))
    await berry.do(commands.SetMode, "accept-edits")
    await berry.settle()
    assert len(waiting(berry)) == 1 and [path.name for path in workspace.iterdir()] == ["a"]
    await berry.do(commands.SetMode, "read-only")
    await berry.turn_end()
    assert not waiting(berry) and berry.told("talk")[1].count("Do not try another way") == 4
    assert len(berry.events(Requested)) == 2


async def test_a_mode_set_before_the_first_message_is_shown_and_stores_nothing(berry, talk):
    berry.replies(talk=[])
    await berry.chat("talk")
    await berry.do(commands.SetMode, "read-only")
    assert berry.state.settings.mode == "read-only"
    assert await berry.follower.client.request(commands.ListSessions()) == []


@pytest.mark.parametrize("inside", [True, False])
async def test_a_folder_grant_stops_at_berrys_home(berry, talk, workspace, tmp_path, inside):
    folder = (workspace if inside else tmp_path) / "config"
    berry.home = Home.at(folder / "berry")
    rule = f"files.write:{'config' if inside else folder}"
    await talk(write(f"{folder}/other"), write(f"{folder}/berry/mcp.json"), grants=(rule,))
    assert len(waiting(berry)) == 1 and Path(folder, "other").exists()


@pytest.mark.parametrize(
    ("command", "subject"),
    [
        ("git status -s", "git status"),
        ("npm test -- -t x", "npm test"),
        ("npm run build", "npm run build"),
        ("uv run pytest -q", "uv run pytest"),
        (".venv/bin/python -m mypy .", ".venv/bin/python -m mypy"),
        ("git push", "=git push"),
        ("python", "=python"),
        ("rm build", "=rm build"),
        ("lsof -i", "=lsof -i"),
        ("git status && ls", "=git status && ls"),
    ],
)
def test_the_narrowing_that_is_offered(command, subject):
    assert narrowing(RUN, Access(True, command)).rule == f"process.run:{subject}"


@given(st.lists(st.sampled_from(["git", "status", "ls", "rm", " ", " ", "=", "*", ":", "'", ";", "~", "/", "a"])))
def test_an_offer_covers_its_own_call_and_never_a_chain(pieces):
    if subject := "".join(pieces).strip():
        rule = narrowing(RUN, Access(True, subject)).rule
        assert allows(rule, RUN, subject) and not allows(rule, RUN, f"{subject}\nrm x")


def test_doubtful_rules_allow_less_and_deny_more():
    for rule in ("process.run:", "process.run: ", "process.run:=", "process.run:*", "*:ls", "process.run:=ls"):
        assert not allows(rule, RUN, "ls -l")
    for rule in ("*", "files.*", "files.write:.", "files.write:/", "files.write:*"):
        assert not allows(rule, WRITE, ".env", guarded=True) and not allows(rule, WRITE, "/etc/x", guarded=True)
    for path in ("~/x", "=a/x", "~", " a"):
        assert allows(narrowing(WRITE, Access(True, path)).rule, WRITE, path)
    for rule in ("process.run:", "process.run:*", "*:ls", "process.run:ls:*"):
        assert denied([rule], RUN, Access(True, "ls -l"))


@pytest.mark.parametrize("crash", ["never", "before the answer", "after the answer"])
async def test_the_wait_for_permission_is_no_part_of_a_tools_time(berry, crash):
    berry.clock = ManualClock()

    async def act(context, input):
        berry.clock.advance(2)

    async def access(context, input):
        return Access(True)

    berry.tools["web.slow"] = Tool(
        name="web.slow", description="Slow.", input=None, act=act, access=access, effect="read"
    )
    berry.routines(top=js("await tools['web.slow']({})", "web.slow"))
    started = await berry.start("top")
    await berry.question()
    berry.clock.advance(60)
    if crash == "before the answer":
        await berry.resume()
    elif crash == "after the answer":
        await berry.crash()
        await berry.open(berry.session)
    await berry.answer("once")
    if crash == "after the answer":
        await berry.resume()
    await berry.result(started)
    assert [ended.seconds for ended in berry.events(Ended, name="web.slow")] == [2]


@pytest.mark.parametrize(("last", "result"), [("once", "fetched"), ("no", "refused")])
async def test_further_permissions_can_be_answered_while_their_run_is_stopped(berry, last, result):
    async def redirected(context, input):
        for host in ("one", "two"):
            await context.authorize(Access(True, host))
        return "fetched"

    berry.tools["web.get"] = Tool(name="web.get", description="Fetch.", input=None, act=redirected, effect="read")
    berry.routines(top=js("return tools['web.get'](0).catch((error) => error.code)", "web.get"))
    run = await berry.start("top")
    for value in ("once", last):
        await berry.settle()
        await berry.crash()
        await berry.open(berry.session)
        await berry.answer(value)
    await berry.settle()
    assert len(berry.events(Requested)) == 2 and not berry.state.requests
    assert await berry.result(run) == result
