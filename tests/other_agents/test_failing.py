import shlex
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.config import AgentSettings, load_config, read_table
from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Answer, ListChanges, Send
from berry_tui.protocol.events import Ended, Started
from tests.support.harness import js, write_routines
from tests.support.hosts import stop_host
from tests.support.processes import is_gone, until
from tests.support.windows import window

START = ("acp.other",)
TOP = js('return await tools["acp.other"]({task: input})', "acp.other")


@pytest.fixture(autouse=True)
def top(berry):
    berry.routines(top=TOP)


async def test_after_a_kill_its_session_is_loaded_and_the_prompt_is_not_sent_again(home, workspace, other):
    first = [{"say": "On it."}, {"write": "a.txt", "text": "a"}, {"run": "touch begun; exec sleep 600"}]
    other.script(first, [{"write": "b.txt", "text": "b"}, {"say": "Done."}])
    write_routines(workspace, {"top": TOP})
    async with window(home, workspace, agent="top", chat=True) as chat:
        await chat.do(Send, "Write both")
        await chat.wait(lambda: chat.state.requests)
        await chat.do(Answer, next(iter(chat.state.requests)), "once")
        await until((workspace / "begun").exists)
        stop_host(home, signal.SIGKILL)
        await chat.wait(lambda: not chat.state.runs)
        assert [event.value for event in chat.events if isinstance(event, Ended) and event.name == "top"] == ["Done."]
        assert [file.path for file in (await chat.do(ListChanges)).files] == ["a.txt", "b.txt", "begun"]
        assert not chat.state.work and not chat.state.unknown
    assert other.prompts[0] == "Write both" and "Write both" not in other.prompts[1] and len(other.prompts) == 2
    assert len(other.heard("session/new")) == 1 and all(map(is_gone, other.processes))


@pytest.mark.parametrize("ability", [{"loads": False}, {"forgets": True}])
async def test_a_session_that_cannot_be_loaded_leaves_the_outcome_unknown(berry, other, ability):
    other.script([{"until": "never"}], **ability)
    await berry.start("top", "Pay the bill", grants=START)
    await until(lambda: other.prompts)
    with pytest.raises(Failure, match="The task was not sent again") as caught:
        await berry.result(await berry.resume())
    assert caught.value.code == "outcome_unknown" and other.prompts == ["Pay the bill"]


async def test_a_message_from_before_a_crash_is_not_sent_again_either(berry, other):
    first = [{"say": "One."}, {"write": "a.txt", "text": "a"}, {"until": "never"}]
    other.script(first, [{"say": "Two."}, {"run": "true"}, {"until": "never"}], [{"say": "Done."}])
    await berry.start("top", "First", grants=START)
    await berry.event(Ended, name="edit")
    await berry.send("Second", to=berry.events(Started, name="acp.other")[0].call)
    await berry.event(Ended, name="execute")
    assert await berry.result(await berry.resume()) == "Done."
    assert ["First" in one for one in other.prompts] == [True, False, False]
    assert ["Second" in one for one in other.prompts] == [False, True, False]


async def test_its_card_from_before_a_crash_is_withdrawn(berry, other, workspace):
    edit = {"write": "a.txt", "text": "a", "ask": True}
    other.script([edit], [edit, {"say": "Done."}])
    await berry.start("top", grants=START)
    old = await berry.question()
    run = await berry.resume()
    await berry.until(lambda: berry.state.requests and old.call not in berry.state.requests)
    await berry.answer("once")
    assert await berry.result(run) == "Done." and (workspace / "a.txt").exists()


async def test_an_agent_that_dies_is_reported_with_its_last_words(berry, other):
    other.script([{"write": "a.txt", "text": "a"}, {"exit": "Out of memory"}])
    message = (await berry.failure("top", grants=START)).message
    assert "its program has ended" in message and "Out of memory" in message
    assert [file.path for file in (await berry.do(ListChanges)).files] == ["a.txt"]


async def test_an_early_stop_is_told(berry, other):
    other.script([{"say": "Half"}, {"stop": "max_tokens"}])
    assert await berry.run("top", grants=START) == "Half\n\n[It stopped before the end of its turn: max tokens.]"


async def test_it_signs_in_by_itself_and_gets_only_the_keys_that_are_named(berry, other, workspace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-berry-0123456789")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-for-both-0123456789")
    other.script([{"run": "env > env.txt"}], sign_in=True)
    message = (await berry.failure("top", grants=START)).message
    assert "Sign in with its own program" in message and "api-key" in message
    other.declare('auth = "api-key", mode = "careful", env = {KEY = "${ANTHROPIC_API_KEY}"}')
    await berry.run("top", grants=START)
    variables = (workspace / "env.txt").read_text()
    assert "KEY=sk-for-both" in variables and "sk-for-berry" not in variables
    assert other.heard("session/set_mode")[0]["params"]["modeId"] == "careful"


async def test_an_agent_that_is_not_there_is_named_with_the_fix(berry, other):
    with pytest.raises(Failure, match=r'Add other = "COMMAND" under \[agents\]'):
        await berry.run("top")
    other.command = "no-such-agent --acp"
    other.declare()
    assert "there is no program 'no-such-agent'. Install it" in (await berry.failure("top")).message


async def test_a_routine_of_the_same_name_keeps_its_place(berry, other):
    other.script([])
    berry.routines(**{"acp.other": js("return 'mine'")})
    assert await berry.run("top") == "mine"


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ('a = ""', "needs the command"),
        ("a = 3", "must be text in quotes"),
        ('a = "x \'y"', "open quote"),
        ('a = "KEY=1 x"', "Put its variables in env"),
        ('"a.b" = "x"', "needs another name"),
        ('a = {comand = "x"}', "Change it to command"),
    ],
)
def test_a_bad_declaration_says_how_to_correct_it(home, line, fix):
    home.config_file.parent.mkdir(parents=True, exist_ok=True)
    home.config_file.write_text(f"[agents]\n{line}\n")
    with pytest.raises(Failure, match=fix):
        load_config(home)


@given(st.lists(st.text(), min_size=1))
def test_a_quoted_command_keeps_its_words(words):
    assert read_table(AgentSettings, shlex.join(words), "agents.a").words == words


def test_none_of_it_is_loaded_with_the_host():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, berry_tui.host.host; print(*sys.modules)"])
    unwanted = (b"acp", b"berry_tui.tools.acp", b"berry_tui.runtime.other_agents", b"berry_tui.tools.guarded")
    assert b"berry_tui.runtime.session" in loaded and not [one for one in loaded.split() if one.startswith(unwanted)]
