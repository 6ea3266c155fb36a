"""Whatever is declared or printed, reading it is no fault of Berry's, and allows nothing."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.tools.hooks.declaring import in_plugin
from berry_tui.tools.hooks.dialect import HOOK_FAILED, Printed, Setting, concerns, told, verdict_of
from berry_tui.tools.hooks.hook import Hook, Moment
from berry_tui.tools.hooks.scripts import scripts_of

KEYS = """hooks PreToolUse Stop matcher type command args if timeout hookSpecificOutput updatedInput decision file_path
permissionDecision deny allow block continue reason additionalContext"""
WORDS = st.sampled_from(KEYS.split())
PIECES = st.sampled_from([*"()[]*|.\\ '\"$/;&\n\0", "Bash", "Edit", "sh ", "../", "a.sh", "${CLAUDE_PROJECT_DIR}"])
TEXTS = st.lists(PIECES, max_size=8).map("".join)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
FIELDS = st.dictionaries(WORDS, VALUES, max_size=4)
EDIT = Moment("before_tool", "files.edit", {"path": "a", "old": "x", "new": "y"})
SETTING = Setting("", "", "/work", "ask", str)


def running(command):
    return Moment("before_tool", "process.run", {"command": command})


def declared(handler, **group):
    return in_plugin(Path("plugin"), [{"PreToolUse": [{**group, "hooks": [handler]}]}])


@given(VALUES, FIELDS)
def test_a_declaration_is_used_or_named(value, fields):
    assert all(hook.command for hook in in_plugin(Path("plugin"), [{"hooks": value}, {"Stop": value}]).hooks)
    found = declared({"command": "x", **fields})
    assert len(found.hooks) + len(found.problems) == 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(TEXTS, TEXTS, TEXTS)
def test_any_matcher_and_condition_can_be_tried_on_a_call(matcher, condition, command):
    for hook in declared({"command": "x", "if": condition}, matcher=matcher).hooks:
        for moment in (EDIT, running(command)):
            assert not concerns(hook, moment) or told(hook, moment, SETTING)["tool_name"] in ("Edit", "Bash")


def test_a_condition_finds_its_command_at_the_end_of_a_long_line():
    (hook,) = declared({"command": "x", "if": "Bash(git push:*)"}).hooks
    assert concerns(hook, running("a " * 49_000 + "&& git push")) and not concerns(hook, running("legit push"))


@given(st.lists(TEXTS.filter(lambda text: "\0" not in text and "{" not in text), min_size=1, max_size=3))
def test_arguments_stay_words(arguments):
    (hook,) = declared({"command": "run", "args": arguments}).hooks
    assert shlex.split(hook.command) == ["run", *arguments]


@given(TEXTS)
def test_a_commands_scripts_lie_in_the_workspace(command):
    assert not any(path.startswith(("/", "../")) for path in scripts_of(command, Path("/no/such/folder")))
    assert 0 < len(Hook("message", "", command=command).name) <= 40


@given(st.sampled_from([0, 1, 2]), FIELDS, FIELDS, st.sampled_from([EDIT, running("ls"), Moment("message")]))
def test_status_two_always_refuses_and_another_only_if_it_says_so(status, fields, own, moment):
    output = json.dumps({**fields, "hookSpecificOutput": own})
    try:
        verdict = verdict_of(Printed(status, output, ""), moment, SETTING)
    except Failure as failure:
        assert (status, failure.code) == (1, HOOK_FAILED)
    else:
        assert verdict.refuse if status == 2 else not verdict.refuse or "block" in output or "deny" in output


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/hooks/format.sh', "format.sh"),
        ('uv run "${CLAUDE_PLUGIN_ROOT}/hooks/guard.py" --strict', "guard.py"),
        ("ruff check . 2>/dev/null", "`ruff check . 2>/dev/null`"),
    ],
)
def test_a_hook_is_known_by_its_script(command, name):
    assert Hook("message", "", command=command).name == name
