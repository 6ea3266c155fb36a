import pytest

from berry_tui.base.problem import Problem
from berry_tui.protocol import events
from berry_tui.protocol.content import content_text, subject_line
from berry_tui.protocol.entries import (
    Answer,
    Fault,
    Message,
    Notice,
    Output,
    Reply,
    duration_line,
    entries_of,
    entry_of,
    tool_line,
)

IMAGE = {"mediaType": "image/png", "raw": "QUJD" * 50}
BROKEN = Problem("broken", "It broke.")


def shown(kind, *arguments, **fields):
    return kind(*arguments, shown=True, **fields)


def run(source, content):
    return shown(events.RunStarted, "1", "helper", "helper", "", "chat", {}, content, source)


def replied(**fields):
    return shown(events.Replied, "1.1", "helper", "model", **fields)


@pytest.mark.parametrize(
    ("event", "entry"),
    [
        (run("user", "Hello"), Message("Hello")),
        (run("user", {"parts": [{"text": "Look"}, IMAGE]}), Message("Look\n[image: image/png]", 1)),
        (run("user", {"parts": [{"text": "@a"}, {"text": "long", "name": "a"}]}), Message("@a\n[attached: a]", 1)),
        (shown(events.RunStarted, "1", "shell", "shell", "", "side", {}, "ls", "shell"), Message("!ls")),
        (run("session", "It changed."), Notice("From background work: It changed.", "↳")),
        (replied(text="Par", error=Problem("cancelled", "")), Reply("1.1", "Par", "", True, "Cancelled")),
        (shown(events.Ended, "1", "helper", error=Problem("interrupted", "")), Notice("Interrupted", "■")),
        (run("timer", "Stand up"), Notice("On schedule: Stand up", "◷")),
        (run("action", {"name": "publish"}), Notice("Action: publish")),
        (run("action", {"name": "publish", "label": "Ship it"}), Notice("Pressed “Ship it”")),
        (run("input", None), Notice("Started helper")),
        (shown(events.Read, "1.2", "user", "Faster"), Message("Faster")),
        (shown(events.Read, "1.2", "completion", "Nine", name="count"), Notice("count finished", "✓", "Nine")),
        (shown(events.Read, "1.2", "completion", name="count", error=BROKEN), Notice("count failed: It broke.", "✗")),
        (shown(events.Read, "1.2", "completion", name="count", subject="cats"), Notice("count “cats” finished", "✓")),
        (shown(events.Read, "1.2", "user", {"task": "Count\nthe cats"}), Message("Count\nthe cats")),
        (run("user", {"wide": 6}), Message('{\n  "wide": 6\n}')),
        (replied(text="Cut", truncated=True), Reply("1.1", "Cut", "", True, "Cut off at the model's output limit")),
        (replied(text="Par", error=Problem("interrupted", "")), Reply("1.1", "Par", "", True, "Interrupted")),
        (replied(error=BROKEN, retry_in=2), Notice("Trying again in 2.0 s: It broke.", "↻")),
        (replied(error=Problem("x", "Cut. Try again."), retry_in=2), Notice("Trying again in 2.0 s: Cut.", "↻")),
        (
            replied(error=Problem("context_overflow", ""), retry_in=0),
            Notice("The context is nearly full, so the earlier conversation is being summarised", "↻"),
        ),
        (replied(error=BROKEN), Fault("It broke.")),
        (shown(events.Ended, "1", "helper", "**Done**"), Output("**Done**")),
        (shown(events.Ended, "1", "helper", {"n": 1}), Output('{\n  "n": 1\n}', "json")),
        (shown(events.Ended, "1", "helper", 0), Output("0", "json")),
        (shown(events.Ended, "1", "helper"), None),
        (shown(events.Ended, "1", "helper", error=BROKEN), Fault("It broke.")),
        (shown(events.Ended, "1", "helper", error=Problem("cancelled", "")), Notice("Cancelled", "■")),
        (shown(events.Ended, "1.3", "worker", "Result", task=True), None),
        (shown(events.Emitted, "1", "helper", "Half way"), Output("Half way")),
        (shown(events.Answered, "1.4", "answered", "s", prompt="Size?", label="Small"), Answer("Size?", "Small")),
        (shown(events.Answered, "1.4", "expired", prompt="Size?"), Answer("Size?", "Expired", given=False)),
        (shown(events.Summarised, "1", 9, "So far"), Notice("Summarised the earlier conversation", detail="So far")),
        (shown(events.Noted, "Restored\x1b[2J"), Notice("Restored")),
        (shown(events.Noted, "Disk full", "error"), Fault("Disk full")),
        (events.Noted("Not for the person"), None),
    ],
)
def test_each_event_has_its_entry(event, entry):
    assert entry_of(event) == entry


def test_a_call_ends_in_the_place_where_it_began():
    recorded = [
        shown(events.Asked, "1.1", "helper", "model"),
        replied(),
        shown(events.Started, "1.2", "files.read", input={"limit": 5, "path": "CHANGELOG.md"}),
        shown(events.Started, "1.3", "shell.run", input={"command": "make\nall"}),
        shown(events.Started, "1.4", "worker", input="Count", task=True),
        shown(events.Started, "1.5", "now", input={}),
        shown(events.Ended, "1.3", "shell.run", error=BROKEN, seconds=2),
        shown(events.Ended, "1.2", "files.read", "text", seconds=0.004),
        shown(events.Ended, "1.9", "files.list", [], seconds=61),
    ]
    assert [tool_line(entry) for entry in entries_of(recorded)] == [
        "▸ files.read CHANGELOG.md  4 ms ✓",
        "▸ shell.run make all  2.0 s ✗ It broke.",
        "▸ worker Count  started in the background",
        "▸ now  running",
        "▸ files.list  1 min 1 s ✓",
    ]


@pytest.mark.parametrize("content", [IMAGE, [IMAGE], {"shot": IMAGE}, {"parts": [IMAGE], "more": 1}])
def test_image_data_is_never_shown(content):
    for text in (content_text(content), subject_line(content)):
        assert "[image: image/png]" in text
        assert "QUJD" not in text


@pytest.mark.parametrize(
    ("seconds", "line"),
    [(0, "1 ms"), (0.9996, "1.0 s"), (59.96, "1 min 0 s"), (7260, "2 h 1 min"), (86399.9, "1 d 0 h")],
)
def test_durations_round_into_the_next_unit(seconds, line):
    assert duration_line(seconds) == line
