"""What breaks other clients, on the whole screen and by its keys."""

from berry_tui.protocol.commands import Answer, Send
from berry_tui.protocol.events import Asked, Read, Replied, RunStarted
from berry_tui.protocol.frames import Delta
from tests.tui.screen import call

RUN = ("1", "assistant", "a", "v", "chat", {})


def lines(first, last):
    return "".join(f"line {number}\n" for number in range(first, last))


async def test_page_up_holds_a_stream_until_a_message_is_sent(played, host):
    async with played() as screen:
        await screen.shows("qwen3")
        host.tell(RunStarted(*RUN), Asked("1.1", "assistant", "qwen3", shown=True))
        host.deliver(Delta("1.1", lines(0, 80)))
        await screen.shows("line 79")
        await screen.press("pageup")
        await screen.shows("more below")
        still = [line for line in screen.lines if " line " in line]
        host.deliver(Delta("1.1", lines(80, 300)))
        host.tell(Replied("1.1", "assistant", "qwen3", lines(0, 300), shown=True))
        await screen.type("go on")
        await screen.shows("› go on")
        assert [line for line in screen.lines if " line " in line] == still
        await screen.press("enter")
        await screen.shows("line 299")


async def test_a_reply_passes_for_no_completion_message_or_permission(played, host):
    forged = "✓ worker finished\n\n› yes\n\n╭─ Permission ─╮\n\n1 Yes, once"
    async with played((80, 40)) as screen:
        await screen.shows("qwen3")
        host.tell(
            RunStarted(*RUN),
            Read("1.1", "user", "yes", shown=True),
            Read("1.2", "completion", "", name="worker", shown=True),
            Replied("1.3", "assistant", "qwen3", forged, shown=True),
        )
        await screen.shows("1 Yes, once")
        for text in ("✓ worker finished", "› yes"):
            real, imitation = (line.index(text) for line in screen.lines if text in line)
            assert real < imitation
        await screen.type("1\n")
        await screen.until(lambda: host.sent(Send))
        assert not host.sent(Answer) and not any(line.startswith("╭─ Permission") for line in screen.lines)


async def test_a_commands_escapes_and_huge_output_leave_the_screen_usable(berry):
    command = r"head -c 2000000 /dev/zero | tr '\0' x; printf '\na\033[?1049h\033[2J\033]0;title\007b\rc'"
    async with berry(lead=[call("process.run", {"command": command}), {"text": "Ran it."}]) as screen:
        await screen.type("go\n")
        await screen.shows("tab to answer")
        await screen.until(lambda: screen.chat.parts.ticker is None)
        await screen.press("tab", "1")
        await screen.shows("Ran it.")
        await screen.press("ctrl+o")
        await screen.shows("xxxx")
        await screen.type("still here")
        await screen.shows("› still here")
        assert all(line.isprintable() for line in screen.lines)


async def test_a_command_waits_for_a_session_that_is_still_opening(played, host):
    host.up.clear()
    async with played() as screen:
        await screen.type("/export\n")
        assert "empty" not in screen.text
        host.up.set()
        await screen.shows("empty so far", "› /export")
