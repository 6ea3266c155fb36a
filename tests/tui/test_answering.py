"""Answering a card from the composer, and one card after another."""

import pytest

from berry_tui.protocol.commands import Answer, Send
from berry_tui.protocol.events import Answered, Requested
from berry_tui.protocol.values import Choice
from berry_tui.tui.requests import relay
from tests.tui.screen import asks, call

CHOICES = (Choice("yes", "Approve"), Choice("no", "Deny"))


def asking(number, **more):
    return Requested(f"r.{number}", "a", f"Question {number}?", **{"choices": CHOICES, **more})


def outcome(host):
    return [(one.request, one.value) for one in host.sent(Answer)], [one.content for one in host.sent(Send)]


@pytest.mark.parametrize(
    ("more", "keys", "answers", "messages"),
    [
        ({}, "2\n", [("r.1", "no")], []),
        ({"multiple": True}, "2, 1\n", [("r.1", ["yes", "no"])], []),
        ({"other": True}, "3\nlater\n", [("r.1", "later")], []),
        ({}, "2 things\n", [], ["2 things"]),
        ({}, " 2\n", [], ["2"]),
        ({}, "7\n", [], ["7"]),
        ({}, "²\n", [], ["²"]),
    ],
)
async def test_a_number_alone_answers_the_card_that_was_showing(played, host, more, keys, answers, messages):
    async with played() as screen:
        host.tell(asking(1, **more))
        await screen.shows("Question 1?")
        await screen.type(keys)
        await screen.until(lambda: any(outcome(host)))
        assert (outcome(host), screen.draft) == ((answers, messages), "")


async def test_a_number_typed_before_the_card_came_is_a_message(played, host):
    async with played() as screen:
        await screen.type("1")
        host.tell(asking(1))
        await screen.shows("Question 1?")
        await screen.type("\n")
        await screen.until(lambda: outcome(host) == ([], ["1"]))


async def test_a_number_never_answers_the_card_that_took_its_cards_place(played, host):
    async with played() as screen:
        host.tell(asking(1), asking(2))
        await screen.shows("Question 1?")
        await screen.type("1")
        await screen.shows("answer “Approve”")
        host.tell(Answered("r.1", "expired"))
        await screen.shows("Question 2?")
        await screen.type("\n")
        await screen.shows("That request has closed")
        assert (outcome(host), screen.draft) == (([], []), "1")


async def answer_first(screen, host, *keys, then):
    host.tell(asking(1))
    await screen.shows("Question 1?")
    await screen.press("tab", *keys)
    await screen.until(lambda: host.sent(Answer))
    host.tell(Answered("r.1", "answered"), then)
    await screen.shows("Question 2?")


@pytest.mark.parametrize("keys", ["2", "2\n", "\t2"])
async def test_the_next_card_needs_no_second_tab(played, host, keys):
    async with played() as screen:
        await answer_first(screen, host, "1", then=asking(2))
        await screen.type(keys)
        await screen.until(lambda: outcome(host) == ([("r.1", "yes"), ("r.2", "no")], []))


@pytest.mark.parametrize("text", ["1 more thing", "12", "wait"])
@pytest.mark.parametrize("more", [{}, {"choices": ()}, {"multiple": True}])
async def test_a_message_begun_at_the_next_card_is_not_stolen(played, host, text, more, monkeypatch):
    monkeypatch.setattr(relay, "SETTLE_SECONDS", 600)
    async with played() as screen:
        await answer_first(screen, host, "1", then=asking(2, **more))
        await screen.type(text)
        assert (outcome(host), screen.draft) == (([("r.1", "yes")], []), text)


async def test_an_enter_that_trails_a_digit_does_not_answer_the_next_card(played, host, monkeypatch):
    monkeypatch.setattr(relay, "SETTLE_SECONDS", 600)
    async with played() as screen:
        await answer_first(screen, host, "1", then=asking(2))
        await screen.press("enter", "down", "enter")
        await screen.until(lambda: outcome(host)[0] == [("r.1", "yes"), ("r.2", "no")])


async def test_a_question_is_drawn_as_markdown_and_stays_as_a_line_with_its_answer(berry):
    question = asks("Which **fruit**?\n\n- `ripe` ones", choices=["Apple", "Berry"])
    async with berry(lead=[question, {"text": "Noted."}]) as screen:
        await screen.type("pick\n")
        await screen.shows("│ Which fruit?", "• ripe ones")
        await screen.type("2\n")
        await screen.shows("↳ Berry", "Noted.")
        assert screen.text.count("Which fruit?") == 1


async def test_a_long_change_shows_changed_lines_and_every_choice_in_a_small_window(berry, workspace):
    text = "".join(f"value_{number} = {number}\n" for number in range(200))
    async with berry(lead=[call("files.write", {"path": "a.py", "content": text}), {"text": "Written."}]) as screen:
        await screen.type("go\n")
        await screen.shows("+200 −0", "1 +value_0 = 0", "6 +value_5", "1 Yes, once", " No ", "what to do instead")
        await screen.type("2\n")
        await screen.shows("Written.", "lines hidden")
        await screen.press("pageup")
        await screen.shows("allowed for the session")
        assert "Allow lead" not in screen.text and (workspace / "a.py").read_text() == text


async def test_a_sign_ins_address_is_copied_and_what_comes_back_never_becomes_a_message(played, host):
    link, back = "https://example.com/authorize?state=1", "http://127.0.0.1:8123/callback?code=2"
    async with played() as screen:
        host.tell(asking(1, choices=(), secret=True, link=link))
        await screen.shows("open and copy the address")
        await screen.press("enter")
        await screen.shows("Copied the address")
        assert screen.chat.clipboard == link
        await screen.press("escape")
        await screen.paste(back)
        await screen.press("enter")
        await screen.until(lambda: outcome(host) == ([("r.1", back)], []))

        host.tell(Answered("r.1", "answered"), asking(2, choices=(), secret=True, link=link))
        await screen.shows("Question 2?")
        await screen.paste(back)
        host.tell(Answered("r.2", "declined"))
        await screen.hides("code=2")
        assert screen.draft == ""
