import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import MASK
from berry_tui.protocol.commands import Send
from berry_tui.tui.writing.drafts import Draft, DraftFile
from tests.tui.screen import SLOW


async def test_a_message_typed_at_once_is_answered(berry):
    async with berry(lead=[{"text": "Hello to you."}]) as screen:
        await screen.shows("Agents that stay.", "Leads the work.")
        await screen.type("hello there\nnext")
        await screen.shows("› hello there", "Hello to you.")
        assert screen.draft == "next"


async def test_newlines_and_a_paste_are_one_message(played, host):
    async with played() as screen:
        await screen.press("a", "ctrl+j", "b", "shift+enter")
        await screen.paste("c\r\nd\x1b[2J\re")
        await screen.shows("│ › a", "│   e")
        await screen.press("enter")
        await screen.until(lambda: host.sent(Send))
        assert [send.content for send in host.sent(Send)] == ["a\nb\nc\nd\ne"]


async def test_a_long_draft_scrolls_and_keeps_its_end_in_view(played):
    async with played() as screen:
        await screen.paste("\n".join(f"line {number}" for number in range(100)))
        await screen.shows("line 99", "enter send")


async def test_messages_sent_before_the_host_is_up_leave_in_order(played, host):
    host.up.clear()
    async with played() as screen:
        await screen.type("one\ntwo\n")
        await screen.shows("sending  one", "sending  two")
        host.up.set()
        await screen.hides("sending")
        assert [send.content for send in host.sent(Send)] == ["one", "two"]
        assert len({send.key for send in host.sent(Send)}) == 2


async def test_a_refused_message_returns_with_the_reason(berry):
    async with berry(lead=[]) as screen:
        await screen.paste("long " * 100 + "end")
        await screen.press("enter")
        await screen.shows("Not sent.", "bytes")
        assert screen.draft == "long " * 100 + "end"


async def test_sending_a_returned_message_again_cannot_double_it(played, host):
    host.answers[Send] = Failure("host", "The host keeps stopping.")
    async with played() as screen:
        await screen.type("once\n")
        await screen.shows("keeps stopping")
        await screen.press("enter")
        await screen.until(lambda: len(host.sent(Send)) == 2)
        assert host.sent(Send)[0].key == host.sent(Send)[1].key


async def test_a_draft_in_a_new_session_is_found_by_its_folder(berry):
    async with berry() as screen:
        await screen.type("half a thought")
    async with berry() as screen:
        await screen.shows("› half a thought")


async def test_a_draft_stays_with_its_session(berry):
    async with berry(lead=[{"text": "First reply."}]) as screen:
        await screen.type("first\nmore for this one")
        await screen.shows("First reply.")
    async with berry() as screen:
        assert screen.draft == ""
    async with berry(latest=True) as screen:
        await screen.shows("First reply.", "more for this one")


async def test_an_unconfirmed_message_survives_a_restart(played, host):
    host.answers[Send] = asyncio.get_running_loop().create_future()
    async with played() as screen:
        await screen.type("in flight\nand a draft")
    async with played() as screen:
        await screen.shows("before this message was confirmed")
        assert screen.draft == "in flight\nand a draft"


def test_terminals_in_one_folder_do_not_take_each_others_drafts(home):
    first, second = DraftFile(home, "/project"), DraftFile(home, "/project")
    first.save(Draft("mine"))
    assert second.take_over(Draft()).text == ""
    second.save(Draft("yours"))
    first.release()
    second.release()
    assert sorted(DraftFile(home, "/project").take_over(Draft()).text.split()) == ["mine", "yours"]


@given(texts=st.lists(st.text(), min_size=1))
def test_the_last_draft_saved_is_the_one_found(tmp_path_factory, texts):
    home = Home.at(tmp_path_factory.mktemp("home"))
    file, later = DraftFile(home, "place"), DraftFile(home, "place")
    for text in texts:
        file.save(Draft(text))
    file.release()
    assert later.take_over(Draft()).text == texts[-1]
    later.release()


async def test_a_queued_message_waits_and_can_be_taken_back(berry):
    async with berry(lead=[SLOW]) as screen:
        await screen.type("start\n")
        await screen.shows("esc to interrupt")
        await screen.type("afterwards")
        await screen.press("ctrl+q")
        await screen.shows("queued  afterwards")
        await screen.press("alt+up")
        await screen.hides("queued  afterwards")
        await screen.until(lambda: screen.draft == "afterwards")


async def test_escape_interrupts_and_the_next_message_works(berry):
    async with berry(lead=[SLOW, {"text": "Back again.", "when": "again"}]) as screen:
        await screen.type("start\n")
        await screen.shows("Thinking")
        await screen.press("escape")
        await screen.hides("esc to interrupt")
        await screen.type("again\n")
        await screen.shows("Back again.")


async def test_history_keeps_what_was_sent_cleared_or_browsed_away_from(played):
    async with played() as screen:
        await screen.type("sent\ncleared")
        await screen.press("ctrl+c")
        assert screen.draft == ""
        await screen.type("draft")
        seen = []
        for key in ("up", "up", "up", "down", "down", "down"):
            await screen.press(key)
            seen.append(screen.draft)
        assert seen == ["cleared", "sent", "sent", "cleared", "draft", ""]


async def test_a_typed_provider_key_is_masked_in_history_and_drafts(played, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-typed-0123456789")
    async with played() as screen:
        await screen.type(f"sent {key}\ndraft {key}")

        def stored():
            return "".join(file.read_text() for file in (home.data / "drafts").iterdir())

        await screen.until(lambda: f"sent {MASK}" in stored() and f"draft {MASK}" in stored())
        assert key not in stored()
        assert screen.draft == f"draft {key}"


async def test_control_c_quits_only_when_pressed_twice_in_a_row(played):
    async with played() as screen:
        await screen.press("ctrl+c", "a", "ctrl+c")
        await screen.shows("again to quit")
        assert screen.chat.return_code is None
        await screen.press("ctrl+c")
        assert screen.chat.return_code == 0


async def test_typing_lays_nothing_out(played, monkeypatch):
    async with played() as screen:
        await screen.shows("qwen3")
        await screen.press("a")
        layouts = []
        monkeypatch.setattr(screen.chat.screen, "_refresh_layout", lambda *_, **__: layouts.append(1))
        await screen.press("b", "space", "backspace", "left")
        await screen.shows("› ab")
        assert not layouts


async def test_spaces_and_joiners_of_other_scripts_can_be_typed(played):
    text = "お茶\u3000を\u00a0می\u200cخواهم 👩\u200d🔬"
    async with played() as screen:
        await screen.type(text)
        assert screen.draft == text


async def test_a_long_paste_is_folded_and_stays_whole_through_edits_a_restart_and_history(played, host):
    text = f"first {'word ' * 1_000_000}last"
    async with played() as screen:
        await screen.paste(text)
        await screen.type("!")
        await screen.shows("› first", "more characters", "last!")
        assert len(screen.draft) < 1000
    async with played() as screen:
        await screen.shows("last!")
        screen.chat.parts.composer.move_cursor((0, screen.draft.index("more")))
        await screen.press("space", "enter")
        await screen.until(lambda: host.sent(Send))
        assert len(host.sent(Send)[0].content) == len(text) + 2
        assert host.sent(Send)[0].content.replace("  ", " ") == f"{text}!"
        await screen.press("up")
        screen.chat.parts.composer.move_cursor((0, screen.draft.index("more")))
        await screen.press("backspace")
        assert screen.chat.parts.composer.whole_text == text[:100] + f"{text}!"[-100:]


@pytest.mark.parametrize(
    ("pasted", "draft"),
    [
        ("\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07end", "red link end"),
        ("one\x1b two \x1bthree \x1b]four", "one two three ]four"),
    ],
)
async def test_a_paste_loses_its_escapes_and_none_of_its_words(played, pasted, draft):
    async with played() as screen:
        await screen.paste(pasted)
        assert screen.draft == draft
