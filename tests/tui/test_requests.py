import pytest

from berry_tui.protocol.commands import Answer, Send
from berry_tui.protocol.events import Answered, Requested
from berry_tui.protocol.values import Choice
from tests.tui.screen import asks, call

YES_OR_NO = (Choice("yes", "Approve"), Choice("no", "Deny"))


def answers(host):
    return [(answer.request, "declined" if answer.decline else answer.value) for answer in host.sent(Answer)]


async def test_a_choice_is_answered_by_keyboard(berry):
    async with berry(lead=[asks("Which fruit?", choices=["Apple", "Berry"]), {"text": "Noted."}]) as screen:
        await screen.type("pick\n")
        await screen.shows("lead asks", "tab to answer", "Waiting for you")
        await screen.until(lambda: screen.chat.parts.ticker is None)
        await screen.press("tab", "down", "enter")
        await screen.shows("↳ Berry", "Noted.")
        await screen.hides("lead asks")


async def test_a_request_from_a_task_names_who_asks(berry):
    lead = [call("worker", "go"), {"text": "Started."}, {"text": "All done."}]
    async with berry(size=(120, 30), lead=lead, worker=[asks("Proceed?"), {"text": "ok"}]) as screen:
        await screen.type("start\n")
        await screen.shows("worker asks", "Proceed?", "needs you", "Started.")
        await screen.until(lambda: screen.chat.parts.ticker is None)
        await screen.type("\tgo on\n")
        await screen.shows("All done.")


async def test_a_request_that_appears_takes_no_key(played, host):
    async with played() as screen:
        await screen.type("yes")
        host.tell(Requested("r.1", "cleaner", "Delete it?", "permission", "rm x", choices=YES_OR_NO))
        await screen.shows("Delete it?")
        await screen.type(" 1 more thing\n\n1st\n")
        await screen.until(lambda: len(host.sent(Send)) == 2)
        assert [send.content for send in host.sent(Send)] == ["yes 1 more thing", "1st"]
        assert answers(host) == []


async def test_a_key_meant_for_one_request_never_answers_the_next(played, host):
    async with played() as screen:
        host.tell(
            Requested("r.1", "a", "First?", choices=YES_OR_NO), Requested("r.2", "b", "Second?", choices=YES_OR_NO)
        )
        await screen.shows("First?")
        await screen.press("tab")
        host.tell(Answered("r.1", "expired"))
        await screen.shows("Second?")
        await screen.press("1")
        assert (answers(host), screen.draft) == ([], "1")


async def test_each_answer_goes_to_its_own_question_in_any_order(played, host):
    async with played() as screen:
        colour = Requested("r.1", "a", "Colour?", choices=(Choice("red", "red"), Choice("blue", "blue")))
        host.tell(colour, Requested("r.2", "b", "Size?", choices=(Choice("S", "S"), Choice("L", "L"))))
        await screen.shows("1 of 2")
        await screen.press("tab", "right", "2")
        host.tell(Answered("r.2", "answered"))
        await screen.shows("Colour?")
        await screen.press("tab", "1")
        await screen.until(lambda: answers(host) == [("r.2", "L"), ("r.1", "red")])


@pytest.mark.parametrize(
    ("options", "keys", "value"),
    [
        ({"choices": YES_OR_NO, "multiple": True}, ["2", "1", "space", "down", "up", "space", "enter"], ["yes", "no"]),
        ({"choices": YES_OR_NO, "multiple": True, "other": True}, ["1", "3", "o", "k", "enter"], ["yes", "ok"]),
        ({"choices": YES_OR_NO, "other": True}, ["3", "enter", "1", "a", "enter"], "1a"),
        ({}, ["h", "ctrl+j", "i", "enter"], "h\ni"),
        ({"choices": YES_OR_NO}, ["ctrl+x"], "declined"),
        ({"choices": tuple(Choice(f"c{n}", f"Choice {n}") for n in range(1, 501))}, ["4", "3", "7", "enter"], "c437"),
    ],
)
async def test_kinds_of_answer(played, host, options, keys, value):
    async with played() as screen:
        host.tell(Requested("r.1", "a", "Well?", **options))
        await screen.shows("Well?")
        await screen.press("tab", *keys)
        await screen.until(lambda: answers(host))
        assert (answers(host), screen.draft) == ([("r.1", value)], "")


async def test_a_click_answers_and_escape_does_not(played, host):
    async with played() as screen:
        host.tell(Requested("r.1", "a", "Well?", choices=YES_OR_NO))
        await screen.shows("Well?")
        await screen.press("tab", "escape")
        await screen.click("Deny")
        await screen.until(lambda: answers(host) == [("r.1", "no")])


async def test_half_an_answer_is_kept_when_its_request_goes(played, host):
    async with played() as screen:
        host.tell(Requested("r.1", "a", "Name?"))
        await screen.shows("Name?")
        await screen.type("\tMar")
        host.tell(Answered("r.1", "withdrawn"))
        await screen.hides("Name?")
        await screen.type("ia")
        assert screen.draft == "Maria"


async def test_a_form_is_filled_in(berry):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    async with berry(lead=[asks("Where?", schema=schema), {"text": "Booked."}]) as screen:
        await screen.type("book\n")
        await screen.shows("Where?", "ity")
        await screen.press("tab", *"Oslo", "tab", "enter")
        await screen.shows("Booked.", "Oslo")


async def test_an_agent_whose_input_is_not_text_offers_a_form(berry):
    async with berry() as screen:
        await screen.type("/agent sizer\n")
        await screen.shows("sizer asks", "igh")
        await screen.press("tab", "6", "tab", "7", "tab", "enter")
        await screen.shows("area 42")


async def test_a_permission_looks_unlike_a_question_and_runs_once_allowed(berry, workspace):
    async with berry(lead=[call("process.run", {"command": "touch made"}), {"text": "Made it."}]) as screen:
        await screen.type("go\n")
        await screen.shows("╔", "PERMISSION", "│ touch made")
        await screen.press("tab", "1")
        await screen.shows("Made it.")
        assert (workspace / "made").exists()


async def test_a_permission_hides_nothing_of_its_command(played, host):
    async with played() as screen:
        command = "ls \x1b]0;; rm -r x\x07\n" + "\n" * 60 + "rm last"
        host.tell(Requested("r.1", "a", "Run it?", "permission", command, choices=YES_OR_NO))
        await screen.shows(r"ls \x1b]0;; rm -r x\x07", "more of 63 lines")
        await screen.press("tab", *["pagedown"] * 10)
        await screen.shows("rm last", "Approve")


@pytest.mark.parametrize("size", [(80, 24), (40, 14)])
async def test_a_huge_request_leaves_the_screen_usable(played, host, size):
    choices = tuple(Choice(str(n), f"Label {n} " + "word " * 2000) for n in range(500))
    async with played(size) as screen:
        host.tell(Requested("r.1", "a", "Pick. " * 2000, choices=choices))
        await screen.shows("Label 0", "Write a message", "tab answer")
        await screen.press("tab", "end")
        await screen.shows("Label 499", "Write a message", "↑↓ choose")
        await screen.press("enter")
        await screen.until(lambda: answers(host) == [("r.1", "499")])


@pytest.mark.parametrize("words", ["use make instead", "always"])
async def test_words_on_a_permission_refuse_it_and_reach_the_agent(berry, workspace, words):
    lead = [call("process.run", {"command": "touch made"}), {"text": "Understood."}]
    async with berry(lead=lead) as screen:
        await screen.type("go\n")
        await screen.shows("No, and say what to do instead…")
        await screen.press("tab", "end")
        await screen.shows("What to do instead")
        await screen.type(f"{words}\n")
        await screen.shows("refused ✗", f"↳ {words}", "Understood.")
        await screen.press("ctrl+o")
        await screen.shows(f"They said: {words}")
        assert not (workspace / "made").exists()


@pytest.mark.parametrize(
    ("options", "keys", "value"),
    [
        ({}, ["enter"], "thé vert"),
        (
            {"schema": {"type": "object", "properties": {"tea": {"type": "string"}}}},
            ["tab", "enter"],
            {"tea": "thé vert"},
        ),
    ],
)
async def test_escapes_pasted_into_an_answer_are_neither_drawn_nor_sent(played, host, options, keys, value):
    async with played() as screen:
        host.tell(Requested("r.1", "a", "Which\x1b[2J one?", **options))
        await screen.shows("Which one?")
        await screen.press("tab")
        await screen.paste("thé \x1b[31mvert\x1b]0;title\x07")
        await screen.shows("thé vert")
        await screen.press(*keys)
        await screen.until(lambda: answers(host) == [("r.1", value)])


async def test_escapes_in_a_forms_own_text_are_not_drawn(played, host):
    field = {"type": "string", "title": "Na\x1b[2Jme", "description": "Wh\x9bo", "default": "Ma\x1b]0;x\x07ria"}
    async with played() as screen:
        host.tell(Requested("r.1", "a", "Well?", schema={"type": "object", "properties": {"name": field}}))
        await screen.shows("Name", "Maria")
        await screen.press("tab", "!")
        await screen.shows("ria!")
        assert all(line.isprintable() for line in screen.lines)
