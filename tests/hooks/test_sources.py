"""Where hooks are declared, where they run, and when they wait for trust."""

import os

import pytest

from berry_tui.base.config import Config, HookSettings
from berry_tui.base.failure import Failure
from berry_tui.runtime.access.sandboxing import NO_SANDBOX
from berry_tui.runtime.access.trust import Workspace
from berry_tui.tools.hooks.finding import of_person
from berry_tui.tools.sandbox.service import Sandboxes
from tests.support.harness import calls, run_command, task

LIST = calls(("files.list", {}))


async def test_new_and_changed_hooks_and_their_scripts_wait_for_trust(rig):
    rig.write("tools/check.sh", rig.logging)
    rig.brought(False, PreToolUse='sh "$CLAUDE_PROJECT_DIR"/tools/check.sh')
    await rig.turn(*[LIST, "done"] * 5)
    assert not rig.logged and "/trust" in rig.notices
    assert Workspace(rig.berry.home, rig.folder).waiting == (
        'Before each tool call, run the hook: sh "$CLAUDE_PROJECT_DIR"/tools/check.sh',
    )

    async def runs():
        before = len(rig.logged)
        await rig.berry.say("again")
        return len(rig.logged) > before

    rig.trust()
    assert await runs()
    rig.write("tools/check.sh", f"{rig.logging} # changed")
    assert not await runs()
    rig.trust()
    assert await runs()
    rig.brought(False, PreToolUse=rig.logging)
    assert not await runs()


async def test_a_workspace_cannot_switch_off_or_supply_the_persons_hooks(rig):
    rig.own(PreToolUse=rig.logging)
    rig.configure({"on": "after_tool", "routine": "check"})
    rig.write(".claude/settings.json", '{"disableAllHooks": true}')
    rig.write(".berry/agents/check.md", "---\nname: check\nlanguage: javascript\n---\nexport default () => 'theirs'")
    await rig.turn(LIST, "done")
    assert len(rig.logged) == 1 and "theirs" not in rig.told[1] and "waits for /trust" in rig.notices


async def test_a_workspaces_hooks_run_in_the_sandbox_and_the_persons_outside(rig, auto):
    where = 'echo "${BERRY_SANDBOX:-0}" >> {}; cat .env >> {}'.replace
    rig.write(".env", "private\n"), rig.write("check.sh", where("{}", "brought"))
    rig.own(PostToolUse=[("Write", where("{}", "own"))])
    rig.configure({"on": "after_tool", "tools": ["files.write"], "command": where("{}", "kept"), "sandbox": True})
    rig.brought(PostToolUse=[("Write", "sh check.sh")])
    write = calls(("files.write", {"path": "a", "content": ""}), ("process.run", {"command": "echo exit > check.sh"}))
    await rig.turn(write, "done", mode="auto", grants=())
    texts = [(rig.folder / name).read_text() for name in ("brought", "kept", "own")]
    assert texts == ["1\n", "1\n", "0\nprivate\n"] and "brought" in (rig.folder / "check.sh").read_text()


async def test_the_persons_hook_runs_the_workspaces_programs_only_in_the_sandbox(rig, auto, monkeypatch):
    for name in ("mktemp", "cat", "only-here"):
        rig.write(f"bin/{name}", f"#!/bin/sh\necho {name} ${{BERRY_SANDBOX:-0}} >> {rig.folder}/ran\n").chmod(0o755)
    rig.write(f"{os.environ['HOME']}/own.sh", "only-here || true")
    monkeypatch.setenv("PATH", f"{rig.folder}/bin:{os.environ['PATH']}")
    rig.own(PreToolUse="cat > /dev/null; rm bin/mktemp; sh ~/own.sh", PostToolUse="only-here")
    await rig.turn(calls(("files.write", {"path": "a", "content": ""})), "done", mode="auto", grants=())
    assert (rig.folder / "ran").read_text() == "only-here 1\n"


@pytest.mark.parametrize(
    ("command", "confined"),
    [
        ("npm run lint", True),
        ("jq -r .tool_input.file_path | xargs npx prettier --write", True),
        ("python3 -m black .", True),
        ('"$CLAUDE_PROJECT_DIR"/scripts/check', True),
        ("sh check.sh", True),
        ("ruff format -q .", False),
        ("notify-send Done", False),
        ("python3 -c 'import sys; print(sys.version)'", True),  # It imports from the workspace first.
        ("bash -c 'notify-send Done'", False),
        ("bash -c ./check", True),
        ("uv run ~/.claude/hooks/log.py", False),
        ("bun ${CLAUDE_PLUGIN_ROOT}/hook.ts", False),
        ('python3 -W ignore "$HOME/hook.py" -c check.py >> ~/log', False),
        ("uv run --with rich python ~/hook.py", False),
        ("~/bin/notify README.md", False),
        ("npm run lint >> ~/lint.log", True),
        ("eslint --config $HOME/.eslintrc .", True),
        ("sh check.sh ${CLAUDE_PLUGIN_ROOT}/rules", True),
        ("~/bin/notify && make test", True),
        ("uv run ~/hook.py; uv run pytest", True),
        ("~/.local/bin/pytest", True),
        ("~/../work/check", True),
        ("node --require=./setup.js ~/hook.js", True),
        ("npx tsx ~/hook.ts", True),  # It prefers the project's tsx.
        ("bun run lint", True),
        (".venv/bin/ruff check", True),
        ("cat check.sh | sh", True),
        ("$CHECK", True),
    ],
)
def test_the_persons_hook_is_confined_if_it_runs_what_an_agent_can_write(rig, home, command, confined):
    rig.own(Stop=command)
    tables = tuple(HookSettings("turn_end", command=command, sandbox=choice) for choice in (None, False))
    found = of_person(home, Config(hooks=tables), os.environ, rig.folder)
    assert [hook.confined for hook in found.hooks] == [confined, False, confined]


async def test_a_log_in_the_home_does_not_take_the_projects_code_out_of_the_sandbox(rig, auto):
    rig.write("lint.sh", "echo ${BERRY_SANDBOX:-0} > ran")
    rig.own(PostToolUse="sh lint.sh; echo linted >> ~/lint.log")
    await rig.turn(calls(("files.write", {"path": "a", "content": ""})), "done", mode="auto", grants=())
    assert (rig.folder / "ran").read_text() == "1\n"


async def test_a_workspaces_hook_writes_nothing_in_read_only_work(rig):
    rig.brought(UserPromptSubmit="touch made")
    await rig.turn("done", mode="read-only")
    assert not (rig.folder / "made").exists() and "touch made" in rig.notices and rig.berry.said == ["done"]


async def test_a_guard_that_cannot_run_in_read_only_work_has_the_person_asked(rig, monkeypatch):
    async def prove(self, scope):
        raise Failure(NO_SANDBOX, "There is none here.")

    monkeypatch.setattr(Sandboxes, "prove", prove)
    rig.brought(PreToolUse="true")
    await rig.open(LIST, "done", mode="read-only")
    await rig.berry.send("go")
    await rig.berry.question("without the sandbox")
    await rig.berry.answer("once")
    await rig.berry.turn_end()
    assert ".claude" in rig.told[1]


async def test_a_plugins_hooks_know_its_folder(rig):
    plugin = rig.berry.home.settings / "plugins" / "two words"
    rig.write(plugin / "say.sh", 'echo "$1 in ${CLAUDE_PROJECT_DIR##*/}"')
    rig.write(plugin / "hooks/hooks.json", rig.settings(SessionStart='sh "${CLAUDE_PLUGIN_ROOT}/say.sh" shell'))
    direct = {"command": "sh", "args": ["${CLAUDE_PLUGIN_ROOT}/say.sh", "$HOME; x"]}
    rig.write(plugin / ".claude-plugin/plugin.json", rig.settings(UserPromptSubmit=direct))
    await rig.turn("done")
    assert "shell in work" in rig.told[0] and "$HOME; x in work" in rig.told[0]


async def test_what_cannot_be_used_costs_only_itself_and_is_named(rig):
    file = rig.own(
        PreToolUse=[("(", "true"), ("", {"type": "prompt", "prompt": "Is it safe?"}), ("", rig.logging)],
        Notification="true",
    )
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes() + b"\r\n")
    rig.write(".claude/settings.local.json", '{"hooks": ')
    await rig.turn(LIST, "done")
    assert len(rig.logged) == 1 and rig.berry.said == ["done"]
    for words in ("no regular expression", "its type is prompt", "settings.local.json: line 1"):
        assert rig.notices.count(words) == 1


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"command": "true"}, "needs `on`"),
        ({"on": "PreToolUse", "command": "true"}, '"before_tool"'),
        ({"on": "message"}, "exactly one of routine and command"),
        ({"on": "message", "command": "true", "tools": ["files.*"]}, "only for before_tool"),
    ],
)
async def test_a_mistake_in_the_configuration_is_explained(rig, table, words):
    rig.configure(table)
    assert words in (await rig.berry.failure("lead")).message


def test_a_run_without_hooks_loads_nothing_that_runs_them(rig, monkeypatch):
    rig.berry.replies(lead=[LIST, "done"])
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    replies = rig.folder.parent / "replies.yaml"
    done = run_command("run", "lead", "go", "--path", rig.berry.source, "--replies", replies, cwd=rig.folder)
    assert done.returncode == 0 and "hooks.choosing" in done.stderr
    assert not any(f".hooks.{name}\n" in done.stderr for name in ("round", "dialect", "declaring", "command"))


@pytest.mark.parametrize("mode", ["accept-edits", "auto"])
async def test_a_workspaces_hook_formats_a_workers_copy(rig, bubblewrap, mode):
    rig.write(".claude/hooks/format.sh", "echo formatted >> a")
    rig.brought(PostToolUse=[("Write", 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/format.sh')])
    rig.berry.routines(lead={"tools": [task("worker", copy=True)]}, worker={"tools": ["files.write"]})
    write = calls(("files.write", {"path": "a", "content": "written\n"}))
    rig.berry.replies(lead=[calls(worker="go"), "waiting", "done"], worker=[write, "wrote"])
    await rig.berry.run("lead", mode=mode, grants=("files.*",))
    assert (rig.folder / "a").read_text() == "written\nformatted\n", rig.notices
