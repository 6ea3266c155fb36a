"""What a rule about a command lets through."""

import pytest

from berry_tui.base.masking import MASK
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended
from tests.support.harness import js, run_command, write_routines


def run(command):
    return "process.run", {"command": command}


async def test_a_prefix_covers_nothing_that_follows_the_command(attempt, workspace):
    tails = ["; touch x", "&& touch x", "|| touch x", "| tee x", "& touch x", "\ntouch x", "$(touch x)", "`touch x`"]
    tails += ['"$(touch x)"', "> x", "2>x", "<(touch x)", "#'\ntouch x #'", "\\\\; touch x", "${a:=$(touch x)}"]
    lines = [f"echo a {tail}" for tail in tails] + ["echoes", "A=1 echo a"]
    asked = await attempt(*map(run, [*lines, "echo 'a; b'"]), grants=("process.run:echo",))
    assert sorted(request.detail for request in asked) == sorted(lines) and not (workspace / "x").exists()


async def test_a_yes_to_first_words_does_not_reach_a_secret(berry, attempt, workspace):
    (workspace / ".env").write_text("KEY=swordfish\n")
    await attempt(*map(run, ["git diff", "git diff /dev/null .env", "git diff HEAD~1 -- src/a.py 2>&1"]))
    plain = next(request for request in berry.state.requests.values() if request.detail == "git diff")
    await berry.do(commands.Answer, plain.call, "session")
    await berry.event(Ended, 2, name="process.run")
    [asked] = berry.state.requests.values()
    assert ".env: may hold secrets" in asked.prompt and asked.choices[1].description == "exactly this command"
    assert "swordfish" not in repr(berry.journal)


async def test_an_option_that_gives_a_command_another_purpose_asks_again(attempt):
    lines = ["git diff --output=x", "git diff --no-index ../a ../b", "find . -delete", "pytest --basetemp=src"]
    grants = tuple(f"process.run:{prefix}" for prefix in ("git diff", "find", "pytest"))
    asked = await attempt(*map(run, lines), grants=grants)
    assert [request.choices[1].description for request in asked] == ["exactly this command"] * 4


async def test_no_prefix_is_offered_for_a_wrapper(attempt):
    lines = [
        "env ls",
        "sudo ls",
        "bash -c ls",
        "git -c a=b status",
        "xargs ls",
        "time ls",
        "uv run sh",
        "npx a",
        "A=1 ls",
    ]
    asked = await attempt(*map(run, lines))
    assert [request.choices[1].description for request in asked] == ["exactly this command"] * len(lines)


async def test_a_denied_command_is_seen_behind_wrappers_and_options(berry, attempt, deny):
    deny("process.run:git push")
    lines = ["git -C . push", "git --git-dir=a/b -c a=b push", "env /bin/git 'push'", "sh -c 'ls;git push'"]
    asked = await attempt(*map(run, [*lines, "git stash push", "git log --grep push"]))
    assert [ended.error.code for ended in berry.events(Ended, name="process.run")] == ["denied"] * 4 and len(asked) == 2


async def test_the_persons_line_runs_with_its_key_and_is_stored_without(berry, attempt, workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-typed-in-a-shell-line")
    await attempt(run("ls"), grants=("process.run",))
    await berry.do(commands.Shell, f"echo '{key}' | tee sent", "one")
    assert MASK in (await berry.event(Ended, name="shell")).value
    assert (workspace / "sent").read_text() == f"{key}\n" and key not in repr(berry.journal)


@pytest.mark.parametrize("granted", [True, False])
def test_a_case_cannot_grant_itself_a_command(workspace, granted):
    touch = js("await tools['process.run']({command: 'touch ' + input})", "process.run")
    write_routines(workspace, {"touch": touch})
    case = f"- {{name: a, input: {workspace}/made, grants: [process.run], expect: {{output: null}}}}"
    (workspace / "touch.test.yaml").write_text(case)
    done = run_command("test", *["--grant", "process.run"] * granted, cwd=workspace)
    assert (workspace / "made").exists() == granted and (granted or "--grant process.run" in done.stderr)
