"""What the rows of real calls say, through the background host, which cuts large values."""

from berry_tui.tui.keys import Keymap
from tests.support.terminal import ENTER
from tests.tui.conftest import ROUTINES
from tests.tui.screen import call

AGENT = """---
name: lead
description: Leads.
model: {}
port: {input: true, output: true}
tools: [files.read, files.search, files.list, process.run, process.start]
---
Lead.
"""


def test_rows_say_how_much_was_read_found_and_hidden(terminal, workspace, tmp_path, monkeypatch):
    monkeypatch.setitem(ROUTINES, "lead", AGENT)
    (workspace / "big.txt").write_text("".join(f"{'needle' * (n < 7)} line {n} {'.' * 30}\n" for n in range(900)))
    calls = [
        call("files.read", {"path": "big.txt"}),
        call("files.search", {"pattern": "needle", "glob": "*.txt"}),
        call("files.list", {}),
        call("process.run", {"command": "seq 10000; exit 3"}),
    ]
    with terminal("--grant", "process.run", lead=[*calls, {"text": "Done."}]) as chat:
        chat.wait_for("● lead")
        chat.send(f"go{ENTER}")
        chat.wait_for("Done.")
        for said in (
            "900 lines",
            "“needle” in *.txt",
            "7 matches",
            "1 entry",
            "exit 3",
            "9,994 lines hidden",
            "│ 10000",
        ):
            chat.wait_for(said)
        chat.wait_until(lambda: all(len(line) == 99 for line in chat.text.splitlines() if "▸" in line))


async def test_a_process_that_ends_shows_its_output_as_output_and_stays_in_the_work(berry):
    lead = [call("process.start", {"command": "echo '# not a heading'; exit 2"}), {"text": "A."}, {"text": "B."}]
    async with berry(size=(140, 30), lead=lead) as screen:
        await screen.type("go\n")
        await screen.shows("PERMISSION")
        await screen.type("1\n")
        await screen.shows("✗ Process ", "│ # not a heading", "exit 2  0:")


async def test_a_finished_task_stays_until_it_is_dismissed(berry):
    lead = [call("worker", "count the files"), {"text": "Started."}, {"text": "Over."}]
    async with berry(size=(140, 30), lead=lead, worker=[{"text": "There are nine."}]) as screen:
        await screen.type("go\n")
        await screen.shows("✓ worker count the files", "done  0:")
        await screen.press("tab", "enter")
        await screen.shows("ended", "There are nine.")
        await screen.press("escape", "tab", "ctrl+x")
        await screen.hides("done  0:")


async def test_calls_behind_a_card_wait_and_are_not_run_after_a_no(berry):
    calls = [one for name in "ab" for one in call("process.run", {"command": f"touch {name}"})["calls"]]
    async with berry(lead=[{"calls": calls}, {"text": "Fine."}]) as screen:
        await screen.type("go\n")
        await screen.shows("PERMISSION", "needs you", "  waiting")
        await screen.press("tab", "ctrl+x")
        await screen.shows("refused ✗", "not run", "Fine.")


async def test_a_key_sends_a_slow_command_to_the_background(berry):
    slow, queued = call("process.run", {"command": "echo $((6 * 7)); sleep 600"}), {"path": "a", "content": ""}
    lead = [{"calls": slow["calls"] + call("files.write", queued)["calls"]}, {"text": "Going on."}]
    async with berry(size=(140, 30), lead=lead) as screen:
        await screen.type("/permissions allow process.run\ngo\n")
        await screen.shows("│ 42", "Running process.run", "ctrl+b to background")
        await screen.press("ctrl+b")
        await screen.shows("Going on.", "│ Work")


def test_a_key_that_the_person_has_bound_stays_theirs():
    keymap = Keymap({"find": "ctrl+b, f3"})
    assert (keymap.actions["ctrl+b"], keymap.label("background")) == ("find", "/background")
