"""Only a `!` that was typed starts a shell line."""

import pytest
from textual.events import Key

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Send, Shell
from berry_tui.tui.input import InputParser
from tests.support.terminal import ENTER, control

IMAGE = "![shot][1]\nIt broke after I ran `rm keep.txt`"


async def outcome(screen, host):
    """What enter makes of the draft. The frame must have said so."""
    before, draft = len(host.sent(Send | Shell)), screen.draft
    await screen.shows(f"› {draft.splitlines()[0]}")
    announced = "─ shell ─" in screen.text
    await screen.press("enter")
    await screen.until(lambda: len(host.sent(Send | Shell)) > before)
    kind = type(host.sent(Send | Shell)[-1])
    assert announced == (kind is Shell)
    return kind


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        ([(IMAGE,)], Send),
        (["!", ("ls -l",)], Shell),
        ([*"![shot"], Send),
        ([*"![", "space", *"a](x)"], Send),
        ([*"![", "space", *"-f"], Shell),
        ([("ls",), "home", "!"], Shell),
        (["!", "l", "home", "backspace"], Shell),
        (["!", "backspace", (IMAGE,)], Send),
        (["!", "l", "home", (IMAGE,)], Send),
        (["!", "f7", (IMAGE,)], Send),
        (["x", ("!ls",), "home", "delete"], Send),
        ([("!ls",), "home", "!", "backspace"], Send),
        ([(IMAGE,), "f7", "!", "super+z"], Send),
        ([("!ls",), "ctrl+c", "up"], Send),
        (["!", "l", "ctrl+c", "up"], Shell),
    ],
)
async def test_the_draft_knows_whether_its_mark_was_typed(played, host, steps, kind):
    async with played() as screen:
        for step in steps:
            await (screen.paste(*step) if isinstance(step, tuple) else screen.press(step))
        assert await outcome(screen, host) is kind


@pytest.mark.parametrize("kind", [Send, Shell])
async def test_a_draft_keeps_its_kind_through_a_restart_a_refusal_and_history(played, host, kind):
    async with played() as screen:
        await (screen.type if kind is Shell else screen.paste)("!ls")
    host.answers[kind] = Failure("host", "The host keeps stopping.")
    async with played() as screen:
        await screen.shows("› !ls")
        assert await outcome(screen, host) is kind
        await screen.shows("Not sent")
        del host.answers[kind]
        assert await outcome(screen, host) is kind
        await screen.press("up")
        assert await outcome(screen, host) is kind


def test_no_line_of_a_paste_that_the_terminal_did_not_mark_is_a_shell_line():
    def typed_marks(keys):
        return [one for one in InputParser().feed(keys) if isinstance(one, Key) and one.character == "!"]

    assert typed_marks("!ls\r") and not typed_marks("!important\r!rm keep.txt\r")


async def test_a_shell_line_that_comes_back_does_not_run_the_message_behind_it(played, host):
    host.answers[Shell] = Failure("host", "The host keeps stopping.")
    async with played() as screen:
        await screen.type("!ls\nrm is the wrong tool")
        await screen.shows("Not sent")
        assert await outcome(screen, host) is Send


async def test_older_drafts_and_history_do_not_say_how_they_were_written(played, host, home):
    (home.folder("drafts") / "old@history.jsonl").write_text('[1.0,"!ls"]\n')
    async with played() as screen:
        await screen.press("up")
        assert await outcome(screen, host) is Send


@pytest.mark.parametrize(
    ("draft", "editor", "runs"),
    [("", "echo '!touch made' >", False), ("!", "echo '!touch made' >", False), ("!touch", "echo ' made' >>", True)],
)
def test_an_editor_cannot_start_a_shell_line(terminal, workspace, draft, editor, runs):
    with terminal(env={"VISUAL": editor}, lead=[{"text": "Heard."}]) as window:
        window.wait_for("● lead")
        window.send(draft + control("g"))
        window.wait_for("› !touch made")
        window.send(ENTER)
        window.wait_until(lambda: "Heard." in window.text or (workspace / "made").exists())
    assert (workspace / "made").exists() == runs


@pytest.mark.parametrize("paste", ["![a][1]\n`touch made`\n", "\x1b[200~![a][1]\x1b[201~\r!touch made\r\x1b[201~\r"])
def test_a_paste_before_the_start_or_with_a_false_end_runs_nothing(terminal, workspace, paste):
    with terminal(lead=[{"text": "Heard."}]) as window:
        if "\x1b" in paste:
            window.wait_for("Write a message")
        window.send(paste)
        window.wait_for("Heard.")
        window.wait_for("touch made")
    assert not (workspace / "made").exists()
