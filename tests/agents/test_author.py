import json
import os
import re

import pytest

from berry_tui.base.home import shipped_agents
from berry_tui.protocol.commands import Cancel
from tests.support.harness import calls, js, run_command
from tests.support.model_server import Call
from tests.support.processes import until

SHOUT = "---\nname: shout\nlanguage: javascript\ninput: {type: string}\n---\nexport default (text) => text.%s;\n"
GOOD = SHOUT % "toUpperCase()"
CASES = "- {name: shouts, input: hi, expect: {output: HI}}\n"


def save(**files):
    paths = {"routine": "shout/shout.md", "cases": "shout/shout.test.yaml"}
    listed = [{"path": paths[kind], "content": text} for kind, text in files.items()]
    return Call("author_save", {"agent": "shout", "files": listed})


@pytest.fixture
def check(berry):
    berry.routines(checker=js("return tools.runtime.agents.check(input)", "runtime.agents.check"))
    return lambda agent, files: berry.run("checker", {"agent": agent, "files": files})


async def test_it_mends_a_draft_until_it_passes_and_asks_before_saving(berry, workspace, monkeypatch):
    def respond(body):
        guide = re.search(r"berry://guides.examples@\w+", body["messages"][0]["content"])[0]
        return [
            Call("load", {"from": guide}),
            save(routine=SHOUT % "toUpperCase(", cases=CASES),
            save(routine=SHOUT % "toLowerCase()"),
            save(routine=GOOD),
            "Saved.",
        ][len(server.requests) - 1]

    server = berry.serve(respond)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    await berry.chat("author", grants=("files.write",))
    await berry.send("An agent that shouts")
    assert "toUpperCase()" in (await berry.question("shout.md")).detail
    assert not (workspace / ".berry").exists()
    await berry.answer("once", "shout.md")
    await berry.answer("once", "shout.test.yaml")
    await berry.turn_end()

    guide, *results = (body["messages"][-1]["content"] for body in server.requests[1:])
    unbuilt, failed, passed = map(json.loads, results)
    assert "Structured output" in guide
    assert unbuilt["report"].startswith("shout/shout.md:6:")
    assert failed["report"].startswith("failed: shouts (shout/shout.test.yaml:1)")
    assert (passed["passed"], passed["unsaved"]) == (True, [])
    assert run_command("run", "shout", "hello", cwd=workspace).stdout == "HELLO\n"


async def test_the_example_in_its_instructions_passes(check):
    summary = (shipped_agents() / "author" / "summary.md").read_text()
    routine, cases = re.findall(r"```\w+\n(.*?)```", summary, re.DOTALL)
    result = await check("digest", {"digest.md": routine, "digest.test.yaml": cases})
    assert result == {"passed": True, "report": "passed: sums up a file"}


@pytest.mark.parametrize("grants", [["process.run"], ["*"], []])
async def test_a_case_runs_no_command(check, tmp_path, grants):
    routine = "---\nname: toucher\nlanguage: javascript\ntools: [process.run]\n---\n"
    routine += "export default (input, tools) => tools.process.run(input);"
    case = {"name": "touches", "input": {"command": f"touch {tmp_path}/made"}, "grants": grants}
    result = await check("toucher", {"toucher.md": routine, "toucher.test.yaml": json.dumps([case])})
    assert not result["passed"]
    assert ("It was not run" if grants else "no result is scripted") in result["report"]
    assert not (tmp_path / "made").exists()


async def test_a_draft_joins_the_saved_files_and_changes_none(check, workspace):
    folder = workspace / ".berry" / "agents"
    folder.mkdir(parents=True)
    (workspace / "original.md").write_text(SHOUT % "trim()")
    (folder / "shout.md").symlink_to(workspace / "original.md")
    (folder / "shout.test.yaml").write_text(CASES)
    assert (await check("shout", {"shout.md": GOOD}))["passed"]
    assert (folder / "shout.md").read_text() == SHOUT % "trim()"


async def test_links_in_the_agents_folder_are_followed_as_a_build_follows_them(check, workspace):
    (folder := workspace / ".berry" / "agents" / "first").mkdir(parents=True)
    (folder / "shout.md").write_text(GOOD)
    (folder.parent / "latest").symlink_to("first")
    for name in ("up", "round"):
        (folder / name).symlink_to("..")
    os.mkfifo(folder / "pipe")
    assert await check("shout", {"first/shout.test.yaml": CASES}) == {"passed": True, "report": "passed: shouts"}


async def test_a_check_that_is_stopped_leaves_no_files(berry, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    berry.routines(checker={"tools": ["runtime.agents.check"]})
    files = {"shout.md": SHOUT % "replace(/./, () => { for (;;); })", "shout.test.yaml": CASES}
    berry.replies(checker=[calls(("runtime.agents.check", {"agent": "shout", "files": files}))])
    run = await berry.start("checker")
    await until(lambda: any("berry-case-" in folder for folder, _, _ in os.walk(scratch)))
    await berry.do(Cancel, run)
    await until(lambda: not any(scratch.iterdir()))


@pytest.mark.parametrize(("agent", "reason"), [("shout", "has no cases"), ("chat", "already an agent called chat")])
async def test_an_agent_needs_cases_and_a_free_name(check, agent, reason):
    result = await check(agent, {f"{agent}.md": GOOD.replace("shout", agent)})
    assert not result["passed"]
    assert reason in result["report"]


@pytest.mark.parametrize("path", ["../config.toml", "{tmp}/made.md", "a/../../b.md", ""])
async def test_a_draft_stays_in_the_agents_folder(check, tmp_path, path):
    with pytest.raises(Exception, match="is not a path inside"):
        await check("shout", {path.format(tmp=tmp_path): GOOD})
