import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.protocol.commands import Dismiss, Press
from berry_tui.protocol.events import Dismissed, Ended, RunStarted, Started
from berry_tui.runtime.talking import repeats
from berry_tui.tui.launch import farewell
from berry_tui.tui.transcript import view
from tests.support.surfaces import at, button, part, surface, update
from tests.tui.screen import SLOW, asks, call

WIDE = (120, 30)
STARTS_A_TASK = [call("worker", "go"), {"text": "Started."}, {"text": "Heard."}]
BOARD = {
    "surface": "release",
    "components": [
        {"id": "root", "component": "Column", "children": ["title", "go"]},
        {"id": "title", "component": "Text", "text": "Checklist"},
        {"id": "label", "component": "Text", "text": "Ship it"},
        {"id": "go", "component": "Button", "child": "label", "action": {"event": {"name": "ship"}}},
    ],
    "actions": {"ship": {"send": True}},
}


async def test_a_plain_turn_shows_no_pane(berry):
    async with berry(size=WIDE, lead=[SLOW]) as screen:
        await screen.type("go\n")
        await screen.shows("Thinking")
        assert "│ Work" not in screen.text


async def test_a_task_shows_while_the_agent_answers_and_is_cancelled_on_a_second_press(berry):
    async with berry(size=WIDE, lead=[*STARTS_A_TASK, {"text": "It was cancelled."}], worker=[SLOW]) as screen:
        await screen.type("go\n")
        await screen.shows("Started.", "│ Work", "1 call")
        await screen.type("more\n")
        await screen.shows("Heard.", "│ Work")
        await screen.press("tab", "ctrl+x")
        await screen.shows("cancel it?")
        await screen.press("ctrl+x")
        await screen.shows("■ worker go", "cancelled  0:")
        await screen.type("still here")
        assert screen.draft == "still here"


async def test_panes_are_tabs_in_a_narrow_window(berry):
    async with berry(lead=STARTS_A_TASK, worker=[SLOW]) as screen:
        await screen.type("go\n")
        await screen.shows("[Chat]", "Work 1", "Started.")
        await screen.press("ctrl+t")
        await screen.shows("[Work 1]", "1 call")
        await screen.hides("Started.")
        await screen.click("Chat")
        await screen.shows("Started.")
        await screen.pilot.resize_terminal(*WIDE)
        await screen.shows("Started.", "│ Work")


async def test_a_published_button_is_pressed_by_keyboard_from_its_tab(berry):
    async with berry(lead=[call("runtime.ui.publish", BOARD), {"text": "Shown."}, {"text": "Shipping."}]) as screen:
        await screen.type("go\n")
        await screen.shows("Shown.", "Surfaces")
        await screen.press("tab")
        await screen.shows("[Surfaces]", "Checklist", "Ship it")
        await screen.press("enter", "escape")
        await screen.shows("Shipping.")


@pytest.mark.parametrize("answer", [None, Failure("mailbox_full", "The mailbox is full.")])
async def test_typed_text_outlasts_an_update_only_if_its_press_was_refused(played, host, answer):
    fields = part("note", "TextField", label="Note", value=at("/note")), part("count", "Text", text=at("/count"))
    published = surface(*fields, *button("go", "Add", context={"note": at("/note")}), data={"count": "first"})
    host.answers[Press] = answer
    async with played(WIDE) as screen:
        host.tell(published)
        await screen.shows("first")
        await screen.press("tab", *"milk", "enter", "enter")
        await screen.until(lambda: host.sent(Press))
        host.tell(update(published, data={"count": "second"}))
        await screen.shows("second")
        assert ("milk" in screen.text) is bool(answer)


async def test_a_surface_is_drawn_even_if_a_size_is_asked_for_before_its_first_layout(played, host, monkeypatch):
    async with played(WIDE) as screen:
        compositor, lay_out = screen.chat.screen._compositor, screen.chat.screen._refresh_layout

        def ask_first(*arguments, **options):
            compositor._full_map_invalidated = True  # As after a new widget has asked to be painted.
            assert screen.chat.parts.composer.size
            lay_out(*arguments, **options)

        monkeypatch.setattr(screen.chat.screen, "_refresh_layout", ask_first)
        host.tell(surface(part("count", "Text", text="first")))
        await screen.shows("first")


async def test_hundreds_of_tasks_scroll(played, host):
    async with played(WIDE) as screen:
        host.tell(RunStarted("r", "a", "a", "v", "chat", {}))
        host.tell(
            *(Started(f"r.{n}", f"task_{n}", "t", task=True) for n in range(300)), Started("r.299.1", "files.read")
        )
        await screen.shows("task_0", "of 301")
        await screen.press("tab", "end")
        await screen.shows("task_299", "└")


async def test_an_unknown_outcome_stays_until_dismissed(played, host):
    async with played(WIDE) as screen:
        push = Started("r.1", "process.run", input={"command": "git push"})
        cut = Ended("r.1", "process.run", error=Problem("outcome_unknown", "Cut short."))
        host.tell(RunStarted("r", "a", "a", "v", "chat", {}), push, cut, Ended("r", "a"))
        await screen.shows("outcome unknown")
        await screen.press("tab")
        await screen.shows("Check before you", "git push", "dismiss")
        await screen.press("ctrl+x")
        await screen.until(lambda: [command.call for command in host.sent(Dismiss)] == ["r.1"])
        host.tell(Dismissed("r.1"))
        await screen.hides("outcome unknown")


async def test_a_task_is_read_messaged_and_cancelled(berry):
    worker = [{"text": "On it.", **asks("Ready?")}, SLOW]
    async with berry(size=WIDE, lead=STARTS_A_TASK, worker=worker) as screen:
        await screen.type("begin\n")
        await screen.shows("Started.", "Ready?")
        await screen.press("tab", "tab", "enter")
        await screen.shows("On it.", "to worker")
        assert "Started." not in screen.text
        await screen.type("faster\n\tyes\n")
        await screen.shows("› faster", "↳ yes")
        await screen.press("ctrl+x", "ctrl+x")
        await screen.shows("Cancelled", "ended")
        await screen.type("too late\n")
        await screen.shows("Not sent.")
        await screen.press("escape")
        await screen.shows("Started.")
        assert (screen.draft, "faster" in screen.text) == ("too late", False)


async def test_a_long_task_lets_its_oldest_entries_go_and_reads_them_again(berry, monkeypatch):
    monkeypatch.setattr(view, "_KEPT_ENTRIES", 15)
    monkeypatch.setattr(repeats, "STOPPED_AT", 100)
    steps = [{"text": f"Step {number}.", **call("absent", {"step": number})} for number in range(40)]
    async with berry(size=WIDE, lead=STARTS_A_TASK, worker=[asks("Ready?"), *steps, SLOW]) as screen:
        await screen.type("begin\n")
        await screen.shows("Started.", "Ready?")
        await screen.press("tab", "tab", "enter")
        await screen.shows("to worker")
        await screen.type("\tyes\n")
        await screen.shows("Step 39.")
        transcript = screen.chat.parts.body.conversation
        assert len(transcript._viewport.document.items) <= 30
        await screen.until(lambda: transcript.page_up() or "↳ yes" in screen.text)
        replies = [item.reply_text for item in transcript._viewport.document.items if item.reply_text]
        assert replies == [step["text"] for step in steps]


async def test_a_run_shows_each_choice_and_request(berry):
    lead = [call("judge", "A draft [/"), {"text": "Judged."}]
    async with berry(lead=lead, judge=[{"output": "reject"}]) as screen:
        await screen.type("go\n")
        await screen.shows("Judged.")
        await screen.type("/runs\n")
        await screen.shows("❯ lead")
        await screen.press("enter")
        await screen.shows('◆ judge  chose "reject"')
        await screen.press("down", "down", "down", "enter")
        await screen.shows("Judge the draft.", "Sent as user", "A draft [/")
        await screen.press("escape", "escape")
        await screen.shows("› go")


async def test_a_run_shows_what_was_asked_of_the_person_and_how_it_ended(berry):
    async with berry(size=WIDE, lead=[call("process.run", {"command": "touch made"}), {"text": "Left."}]) as screen:
        await screen.type("go\n")
        await screen.shows("tab to answer")
        await screen.press("ctrl+r")
        await screen.shows("▸ process.run  touch made", "open ", "? request  Allow lead")
        await screen.press("escape", "tab", "ctrl+x", "ctrl+r")
        await screen.shows("✗ process.run  The person did not allow", "→ Left.")
        await screen.click("? request")
        await screen.shows("Answer", "declined")


async def test_of_a_long_run_the_end_is_shown(berry, monkeypatch):
    monkeypatch.setattr("berry_tui.host.reading_commands.TRACE_LINES", 8)
    async with berry(lead=[call("judge", "A draft"), {"text": "Judged."}], judge=[{"output": "reject"}]) as screen:
        await screen.type("go\n")
        await screen.shows("Judged.")
        await screen.press("ctrl+r")
        await screen.shows("The end of a long path", "◆ judge", "script/replies  Judged.")


async def test_a_finished_task_is_named_by_its_job(berry):
    async with berry(lead=STARTS_A_TASK, worker=[{"text": "Done."}]) as screen:
        await screen.type("begin\n")
        await screen.shows("worker “go” finished")


async def test_a_schedule_is_paused_resumed_and_deleted(berry):
    create = call("runtime.schedule.create", {"session": "current", "interval": 3600, "input": "Stretch"})
    async with berry(size=WIDE, lead=[create, {"text": "Set."}]) as screen:
        await screen.type("/permissions runtime.schedule.create\n\n")
        await screen.shows("revoke")
        await screen.press("escape")
        await screen.type("go\n")
        await screen.shows("◷ Stretch", "next ", "Set.")
        assert "1 schedule will keep running, next at" in farewell(screen.chat.session, has_draft=False)
        await screen.press("tab", "enter")
        await screen.shows("paused", "Every 1 h")
        await screen.press("enter")
        await screen.hides("paused")
        await screen.press("ctrl+x", "ctrl+x")
        await screen.hides("◷ Stretch")


async def test_a_process_is_one_row_and_opens_to_its_output(berry):
    start = call("process.start", {"command": "echo $((6*7)); sleep 600"})
    async with berry(size=WIDE, lead=[start, {"text": "Up."}, {"text": "Down."}]) as screen:
        await screen.type("go\n")
        await screen.shows("tab to answer")
        await screen.press("tab", "1")
        await screen.shows("Up.", "│ Work")
        await screen.until(lambda: not screen.chat.session.state.busy)
        assert farewell(screen.chat.session, has_draft=False).startswith("Work goes on")
        await screen.press("tab", "enter")
        await screen.shows("│ 42")
        assert "└" not in screen.text
        await screen.press("ctrl+x", "ctrl+x")
        await screen.shows("ended")
