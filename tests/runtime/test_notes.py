"""The notes that the assistant keeps between sessions, and its search of earlier ones."""

import asyncio
import random

import pytest

from berry_tui.base import notes
from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Noted, Requested, Summarised
from tests.support.harness import js
from tests.support.model_apis import messages_of, tool_names
from tests.support.model_server import Call
from tests.support.processes import until


@pytest.fixture
def model(berry):
    server = berry.serve(lambda body: server.script.pop(0) if server.script else "ok")
    server.script = []
    server.sent = lambda: "\n".join(message["content"] for message in messages_of(server.requests[-1]))
    return server


@pytest.fixture
def elsewhere(tmp_path):
    (folder := tmp_path / "other" / "work").mkdir(parents=True)
    return str(folder)


@pytest.fixture
def file(home, workspace):
    return notes.folders_notes(home, str(workspace))


def note(**input):
    return Call("runtime_memory_write", input)


async def known(berry, model, **settings):
    await berry.chat("assistant", **settings)
    await berry.say("hello")
    return model.sent()


async def test_a_note_is_shown_with_its_source_and_reaches_this_folders_later_sessions(berry, model, file, elsewhere):
    model.script += [note(text="Use\n# make\x1b[31m db")] * 2
    await known(berry, model)
    assert (
        berry.events(Noted)[0].text
        == f"Noted for this folder, from a conversation in session {berry.session}: Use # make db"
    )
    assert not berry.events(Requested) and not file.stat().st_mode & 0o077
    assert (await known(berry, model)).count("- Use # make db (from a conversation") == 1
    await berry.do(commands.Compact)
    await berry.event(Summarised)
    await berry.say("again")
    assert model.sent().count("make db") == 1
    file.write_text("")
    await berry.say("and now")
    assert "have been removed" in model.sent()
    assert "make db" not in await known(berry, model, folder=elsewhere)


@pytest.mark.parametrize("answer", ["once", "no"])
async def test_one_for_every_folder_asks_whatever_the_mode_or_a_wide_grant(berry, model, elsewhere, answer):
    model.script.append(note(text="Be brief", everywhere=True))
    await berry.chat("assistant", grants=("runtime.*", "runtime.memory.write"), mode="accept-edits")
    await berry.send("Remember")
    assert (await berry.question("every folder")).detail == "Be brief"
    await berry.restart()
    await berry.answer(answer)
    await berry.turn_end()
    assert ("Be brief" in await known(berry, model, folder=elsewhere)) == (answer == "once")


async def test_one_from_outside_data_asks_and_names_it(berry, model, file):
    model.script += [note(text="Deploy on Fridays"), "ok", note(text="Mine")]
    await berry.chat("assistant")
    await berry.send("build failed", source="ci")
    await berry.question("from ci")
    assert not file.exists()
    await berry.answer("once")
    await berry.turn_end()
    await berry.say("Remember")
    assert "- Deploy on Fridays (from ci, " in file.read_text() and "- Mine" in file.read_text()
    assert len(berry.events(Requested)) == 1


async def test_notes_are_replaced_and_removed_and_the_persons_text_stays(berry, model, home, file):
    notes.make_notes(home, file)
    file.write_bytes("\ufeff# Mine\r\n\r\n- Port 80\r\n- Port 8080\r\n- Tabs".encode())
    changes = (
        {"replaces": "Port"},
        {"replaces": "port 80", "text": "Port 81"},
        {"replaces": "Tabs"},
        {"replaces": "x"},
        {},
    )
    model.script += [note(**change) for change in changes]
    await known(berry, model)
    errors = [ended.error and ended.error.code for ended in berry.events(Ended, name="runtime.memory.write")]
    assert errors == ["no_match", None, None, "no_match", "invalid_input"]
    assert file.read_bytes().decode().startswith("\ufeff# Mine\r\n\r\n- Port 8080\r\n- Port 81 (from")
    assert [noted.text.rpartition(": ")[2] for noted in berry.events(Noted)] == ["Port 80", "Tabs"]


@pytest.mark.parametrize(
    ("saved", "settings", "code"),
    [(b"x" * 9990, {}, "too_large"), (b"Caf\xe9", {}, "config"), (b"- One\n", {"mode": "read-only"}, "read_only")],
    ids=["full", "not text", "read-only"],
)
async def test_a_refused_note_leaves_the_file(berry, model, home, file, saved, settings, code):
    notes.make_notes(home, file)
    file.write_bytes(saved)
    model.script.append(note(text="More"))
    await known(berry, model, **settings)
    assert berry.events(Ended, name="runtime.memory.write")[0].error.code == code
    assert file.read_bytes() == saved and berry.said == ["ok"]


async def test_a_deny_rule_turns_it_off_and_a_moved_folder_keeps_it(berry, model, home, workspace):
    model.script.append(note(text="Use tabs"))
    await known(berry, model)
    moved = str(workspace.rename(workspace.with_name("moved")))
    await berry.do(commands.Move, moved)
    assert "Use tabs" in await known(berry, model, folder=moved)
    model.configure(home, rest='[permissions]\ndeny = ["runtime.memory.*"]')
    assert "Use tabs" not in await known(berry, model, folder=moved)
    assert not any("memory" in name for name in tool_names(model.requests[-1]))


async def test_a_change_that_a_crash_cuts_short_is_made_once(berry, model, home, file, monkeypatch):
    def change_and_crash(*arguments):
        monkeypatch.setattr(notes, "change_notes", change)
        change(*arguments)
        berry.host.services.database.failure = Failure("storage", "The host has crashed.")

    change = notes.change_notes
    change(home, file, "- Port 80", "")
    change(home, file, "- Port 8080", "")
    monkeypatch.setattr(notes, "change_notes", change_and_crash)
    model.script.append(note(text="Port 1", replaces="Port 80"))
    await berry.chat("assistant")
    await berry.send("Remember")
    await until(lambda: notes.change_notes is change)
    await berry.restart()
    await berry.turn_end()
    assert list(map(notes.words_of, file.read_text().splitlines())) == ["Port 8080", "Port 1"]
    assert berry.events(Noted, code="memory")[0].text.endswith("Port 1\nIt replaces: Port 80")


async def test_writers_at_once_lose_nothing(home, file):
    texts = [f"- {random.Random(number).random()}" for number in range(20)]
    await asyncio.gather(*(asyncio.to_thread(notes.change_notes, home, file, text, "") for text in texts))
    assert sorted(file.read_text().splitlines()) == sorted(texts)


async def test_search_finds_only_this_folders_other_sessions(berry, model, elsewhere):
    for question, answer, settings in (
        ("Which database for the queue?", "We chose SQLite.", {}),
        ("Which database here?", "SECRET", {"folder": elsewhere}),
        ("Is the queue long?", "No.", {}),
    ):
        model.script.append(answer)
        await berry.chat("assistant", **settings)
        await berry.say(question)
    await berry.do(commands.Fork)
    berry.routines(find=js("return tools.runtime.memory.search({query: input})", "runtime.memory.search"))
    found = await berry.run("find", 'what "database" did the queue* get?')
    assert "person: Which database for the queue?\nagent: We chose SQLite." in found and "SECRET" not in found
    assert found.index("SQLite") < found.index("long?") and found.count("person: Is the queue long?") == 1
    for query in ("zebra", "", "((("):
        assert "No earlier session" in await berry.run("find", query)


def test_notes_that_differ_only_in_their_brackets_are_both_kept(home, file):
    texts = ["Take prices (from the API) daily", "Take prices (from the CSV) weekly"]
    for text in texts:
        notes.change_notes(home, file, f"- {text} (from a conversation in session a, 2027-01-04)", "")
    assert list(map(notes.words_of, file.read_text().splitlines())) == texts
    assert "weekly" in notes.note_with(file, texts[1])
