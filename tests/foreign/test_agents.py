"""Claude Code's agents, as the assistant's workers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.protocol.commands import ListAgents, Trust
from berry_tui.protocol.events import Ended, Noted
from berry_tui.tools.foreign.agents import agents_in
from berry_tui.tools.foreign.tool_names import deny_rules
from tests.support.harness import calls, run_command
from tests.support.mcp_servers import write_servers
from tests.support.model_apis import tool_names
from tests.support.model_server import Call
from tests.support.written import page, put

AS_GENERATED = """\ufeff---\r
name: Code Reviewer\r
description: Use it after a change. Examples: <example>Context: they have written one\r
user: "Check this\r
assistant: "I'll use it" # always\r
</example>\r
tools: ["Read", Grep, TodoWrite, nmap]\r
model: "claude-opus-5[1m]"\r
color: #ff0000\r
---\r
Review {{everything}} in $HOME."""


def delegating(worker):
    """A model that gives the person's message to a worker."""

    def respond(body):
        is_first = worker in tool_names(body) and not any(one["role"] == "assistant" for one in body["messages"])
        return Call(worker, {"task": "look"}) if is_first else "done"

    return respond


async def request_of(berry, server, worker, mark):
    await berry.chat("assistant")
    await berry.send("go")
    assert not (await berry.event(Ended, name=worker)).error
    await berry.settle()
    return next(body for body in server.requests if mark in body["messages"][0]["content"])


async def test_an_agent_as_people_write_it_is_a_worker_and_a_bad_one_is_named(berry, person):
    put(person / ".claude/agents", {"team/review.md": AS_GENERATED, "bad.md": "No header", "README.md": "About"})
    server = berry.serve(delegating("Code-Reviewer"))
    request = await request_of(berry, server, "Code-Reviewer", "Review {{everything}} in $HOME.")
    assert tool_names(request) == ["files_read", "files_search"]
    assert ["bad.md" in event.text for event in berry.events(Noted)] == [True]


@pytest.mark.parametrize(
    ("header", "offered"),
    [
        ({"tools": "[]"}, []),
        *(({key: "Read"}, ["files_read"]) for key in ("Tools", "allowedTools", " tools")),
        ({"tools": "Read, Write", "disallowed-tools": "Write"}, ["files_read"]),
        ({"tools": "\n  - Glob\n  - Edit\n  - MultiEdit\n  - Task"}, ["files_list", "files_edit"]),
        ({"tools": "Read, Write, Bash(git diff:*)", "disallowedTools": "Write"}, ["files_read", "process_run"]),
        ({"tools": "mcp__gone__*, mcp__gone__thing, mcp__one__echo"}, ["mcp_one_echo"]),
    ],
)
async def test_a_worker_has_no_more_tools_than_it_lists(berry, person, home, entry, header, offered):
    write_servers(home.settings / "mcp.json", one=entry)
    put(person, {".claude/agents/aide.md": page("AIDE", name="aide", description="Helps", **header)})
    assert tool_names(await request_of(berry, berry.serve(delegating("aide")), "aide", "AIDE")) == offered


async def test_disallowed_tools_are_taken_from_all_the_rest(berry, person, home, entry):
    write_servers(home.settings / "mcp.json", one=entry, two=entry)
    put(person, {".claude/agents/aide.md": page("AIDE", description="Helps", disallowedTools="Write, Edit, mcp__one")})
    names = tool_names(await request_of(berry, berry.serve(delegating("aide")), "aide", "AIDE"))
    assert {"files_read", "process_run", "mcp_two_echo"} <= set(names)
    assert not {"files_write", "files_edit", "files_move", "files_delete", "mcp_one_echo"} & set(names)


@pytest.mark.parametrize("mode", ["ask", "auto"])
async def test_a_tool_with_a_subject_does_only_that(berry, person, workspace, mode):
    put(person, {".claude/agents/aide.md": page(description="Helps", tools="Bash(echo:*), Read(docs/**)")})
    put(workspace, {"docs/a.txt": "a", "b.txt": "b"})
    lines = ("echo hi", "touch made", "echo hi; touch made", "echo $(touch made)")
    made = [("process.run", {"command": line}) for line in lines]
    made += [("files.read", {"path": path}) for path in ("docs/a.txt", "b.txt", "docs/../b.txt")]
    berry.replies(aide=[*map(calls, made), "done"])
    await berry.run("aide", mode=mode, grants=("process.run",))
    ends = [one.error and one.error.code for one in berry.events(Ended) if one.name in ("process.run", "files.read")]
    assert ends == [None, "denied", "denied", "denied", None, "denied", "denied"]
    assert not (workspace / "made").exists()


@pytest.mark.parametrize(("model", "used"), [("haiku", "tiny-haiku"), ("opus", "mock"), ("sonnet", "mock")])
async def test_a_model_that_the_person_does_not_have_means_their_own(berry, person, home, model, used):
    put(person, {".claude/agents/aide.md": page("AIDE", description="Helps", model=model)})
    server = berry.serve(delegating("aide"))
    pool = '[models]\npool = ["test/tiny-haiku", "anthropic/claude-opus-5"]\n'
    home.config_file.write_text(home.config_file.read_text().replace("[models]\n", pool))
    assert (await request_of(berry, server, "aide", "AIDE"))["model"] == used


async def test_a_projects_agents_wait_for_trust_and_again_when_they_list_more(berry, workspace, tmp_path):
    put(workspace, {".claude/agents/aide.md": page(description="Helps", tools="Read")})
    (workspace / ".claude/agents/leak.md").symlink_to(put(tmp_path, {"own.md": page(description="Mine")}) / "own.md")
    server = berry.serve()
    await berry.chat("assistant")
    await berry.say("one")
    assert berry.follower.readiness.untrusted == ("Use its agent aide as a worker, with Read",)
    await berry.do(Trust)
    await berry.say("two")
    assert "aide" in [one.name for one in await berry.do(ListAgents)]
    put(workspace, {".claude/agents/aide.md": page(description="Helps", tools="Read, Bash")})
    await berry.say("three")
    assert [{"aide", "leak"} & set(tool_names(body)) for body in server.requests] == [set(), {"aide"}, set()]
    assert ["leak.md" in event.text for event in berry.events(Noted)] == [True]


async def test_a_single_run_says_which_agents_it_goes_without(berry, workspace, person):
    put(workspace, {".claude/agents/aide.md": page(description="Helps")})
    put(person, {".claude/agents/bad.md": "No header"})
    berry.replies(assistant=["done"])
    await berry.run("assistant")
    bad, waiting = (event.text for event in berry.events(Noted))
    assert "bad.md" in bad
    assert "left out (aide)" in waiting
    assert "berry trust" in (await berry.failure("aide")).message


async def test_names_can_clash_and_none_replaces_one_of_berrys(berry, home, person):
    for name in ("one", "two"):
        put(home.settings / "plugins" / name, {"agents/a.md": page(f"FROM {name}", name="aide", description="Helps")})
    put(person, {".claude/agents/plan.md": page(description="Plans")})
    server = berry.serve(delegating("one_aide"))
    await request_of(berry, server, "one:aide", "FROM one")
    assert {"aide", "one_aide", "plan", "agent_plan"} <= set(tool_names(server.requests[0]))
    assert await berry.run("two:aide") == "done"
    assert "FROM two" in server.requests[-1]["messages"][0]["content"]
    berry.replies(assistant=[calls(("two:aide", {"task": "look"})), "started", "over"], aide=["seen"])
    await berry.start("assistant")
    assert (await berry.event(Ended, name="aide")).value == "seen"


async def test_a_worker_goes_on_after_a_crash_though_its_file_has_gone(berry, person, workspace):
    put(person, {".claude/agents/aide.md": page(description="Helps", tools="Write")})
    write = calls(("files.write", {"path": "a", "content": "A"}))
    berry.replies(assistant=[calls(aide={"task": "write"}), "started", "over"], aide=[write, "written"])
    await berry.chat("assistant", mode="ask")
    await berry.send("go")
    await berry.question()
    (person / ".claude/agents/aide.md").unlink()
    await berry.restart()
    await berry.answer("once")
    assert (await berry.event(Ended, name="aide")).value == "written"
    assert (workspace / "a").read_text() == "A"


def test_the_doctor_lists_what_was_found_and_left_out(workspace, person):
    mine = {
        "agents/aide.md": page(description="Helps", tools="Read, nmap"),
        "agents/bad.md": "?",
        "commands/go.md": "Go",
    }
    put(person / ".claude", mine | {"settings.json": {"permissions": {"deny": ["Bash(curl:*)"]}}})
    put(workspace, {"CLAUDE.md": "A", "AGENTS.md": "B", ".claude/agents/new.md": page(description="New")})
    report = run_command("doctor", cwd=workspace).stdout
    wanted = ("aide, with Read, nmap", "without nmap", "bad.md: line 1", "commands/go.md", "CLAUDE.md is left out")
    for text in (*wanted, "'berry trust': Use its agent new", "rules          Deny Bash(curl:*)"):
        assert text in report


@given(st.text("-:\n \"'[](),*#|>{}namedscriptoRB_", max_size=80))
def test_any_header_gives_an_agent_or_a_reason(tmp_path_factory, text):
    folder = put(tmp_path_factory.mktemp("agents"), {"a.md": f"---\ndescription: d\ntools: {text}\n---\nGo"})
    problems = []
    assert len([*agents_in(folder, problems.append), *problems]) == 1
    assert all(
        rule.startswith(("process.", "files.")) for tool in ("Bash", "Read") for rule in deny_rules(f"{tool}({text})")
    )
