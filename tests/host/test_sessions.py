"""Finding, reading, forking and deleting sessions."""

import json

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.entries import Message, Reply, entries_of
from berry_tui.protocol.events import Asked, Ended, Noted
from berry_tui.protocol.frames import Delta, Followed, Snapshot
from berry_tui.store.history import History
from tests.support.harness import PORTS, calls, js, run_command, task, write_routines


@pytest.fixture
def server(berry):
    return berry.serve(lambda body: f"About {body['messages'][-1]['content']}")


async def talk(berry, *messages):
    await berry.chat("chat")
    for message in messages:
        await berry.say(message)
    return berry.session


async def found(berry, words):
    return [hit.snippet for hit in await berry.follower.client.request(commands.Search(words))]


def texts(page):
    return [entry.text for entry in entries_of(page.events) if isinstance(entry, Message | Reply)]


async def test_a_session_is_stored_with_its_first_message_which_is_its_title(berry, server):
    await talk(berry)
    assert await berry.follower.client.request(commands.ListSessions()) == []
    await berry.say("Plan the \x1b[2Jrelease\nfor Friday")
    (info,) = await berry.follower.client.request(commands.ListSessions())
    assert (info.title, info.agent, info.busy) == ("Plan the release for Friday", "chat", False)


async def test_pages_go_back_from_the_end_without_gaps(berry, server):
    session = await talk(berry, *(f"m{number}" for number in range(45)))
    await berry.stop()
    await berry.open(session)
    page = next(frame for frame in berry.frames if isinstance(frame, Snapshot)).page
    assert page.more and texts(page)[-1] == "About m44"
    events = page.events
    while page.more:
        page = await berry.do(commands.Older, events[0].seq)
        events = page.events + events
    assert events == [event for event in berry.journal if event.shown]


async def test_the_state_is_the_same_without_its_checkpoint(berry, server):
    session = await talk(berry, "one", "two")
    await berry.stop()
    await berry.open(session)
    database = berry.host.services.database
    database.write("checkpoints", "DELETE FROM checkpoints", ())
    await database.flush()
    assert await History(database, session).state() == berry.state


async def test_search_finds_words_prefixes_and_unspaced_scripts_in_any_session(berry, server):
    await talk(berry, "The Café's config.toml is broken")
    await talk(berry, "東京の天気はどうですか", "unrelated")
    assert await found(berry, "cafe BROK") == [
        "About The Café's config.toml is broken",
        "The Café's config.toml is broken",
    ]
    assert len(await found(berry, "config.toml")) == 2
    assert len(await found(berry, "天気")) == 2
    assert len(await found(berry, "bro\u0301ken")) == 2
    for nothing in ("cafe unrelated", '" OR *', "NEAR(", "a\u19b0b", ""):
        assert await found(berry, nothing) == []


async def test_a_fork_has_the_conversation_and_state_as_of_then_and_nothing_open(berry):
    server = berry.serve()
    noting = "const {version} = await tools['runtime.session.state.read']({key: 'k'});"
    noting += "await tools['runtime.session.state.write']({key: 'k', value: input, version}); return input"
    state = ["runtime.session.state.read", "runtime.session.state.write"]
    talker = {"port": PORTS, "tools": state[:1], "body": "Noted: {{$.session.state.k}}"}
    berry.routines(note=js(noting, *state, next="talker"), talker=talker)
    await berry.chat("note")
    for message in ("first " * 100, "second", "third"):
        await berry.say(message)
    origin, messages = berry.session, await berry.do(commands.ListMessages)
    assert [hit.snippet for hit in messages[:2]] == ["third", "second"]

    await berry.open(await berry.do(commands.Fork, messages[1].seq), chat=True)
    assert berry.session != origin and not (berry.state.mail or berry.state.runs or berry.state.busy)
    await berry.say("instead")
    system, *conversation = server.requests[-1]["messages"]
    assert [message["content"] for message in conversation] == ["first " * 100, "ok", "instead"]
    assert '"version":2' in system["content"].replace(" ", "")
    with pytest.raises(Failure, match="Pick a message"):
        await berry.do(commands.Fork, 1)


async def test_delete_leaves_no_trace_of_the_text_and_spares_a_fork(berry, server):
    await talk(berry, "kept pineapple")
    fork = await berry.do(commands.Fork)
    await berry.say("xylophonist secret " * 50)
    (draft := berry.home.folder("drafts") / f"{berry.session}@history").write_text("xylophonist")
    await berry.do(commands.Delete)
    assert berry.state.seq == 0 and not draft.exists()
    assert not [file for file in berry.home.data.rglob("*") if file.is_file() and b"ylophonist" in file.read_bytes()]
    assert [hit.session.id for hit in await berry.follower.client.request(commands.Search("pineapple"))] == [fork] * 2
    await berry.say("the same window goes on")
    assert berry.said[-1] == "About the same window goes on"


async def test_export_rename_search_and_delete_by_command(berry, server):
    session = await talk(berry, "hello\nthere")
    await berry.stop()
    assert run_command("sessions", "rename", session, "A", "greeting").returncode == 0
    assert run_command("export", session).stdout == "# A greeting\n\n## You\n\n> hello\n> there\n\nAbout hello\nthere\n"
    exported = json.loads(run_command("export", session[:4], "--json").stdout)
    assert [event["seq"] for event in exported["events"]] == list(range(1, len(berry.journal) + 2))
    assert session in run_command("sessions", "search", "hello").stdout
    assert run_command("sessions", "delete", session).returncode == 0
    assert "berry sessions" in run_command("export", session).stderr


async def test_following_a_task_shows_its_own_transcript_and_its_stream(berry):
    berry.routines(lead={"port": PORTS, "tools": [task("worker")]}, worker={"tools": ["runtime.user.request"]})
    asking = calls(("runtime.user.request", {"prompt": "Ready"})) | {"text": "Asking."}
    berry.replies(lead=[calls(worker="the job"), "Started.", "Done."], worker=[asking, "All finished."])
    await berry.chat("lead")
    await berry.say("go")
    worker = (await berry.question()).call.rpartition(".")[0]
    assert not [frame for frame in berry.frames if isinstance(frame, Delta) and frame.call.startswith(f"{worker}.")]
    await berry.do(commands.Follow, worker)
    assert texts(next(frame for frame in berry.frames if isinstance(frame, Followed)).page) == ["the job", "Asking."]
    await berry.do(commands.Send, "and be brief", to=worker)
    await berry.answer("yes")
    await berry.event(Ended, call=worker)
    deltas = [frame.text for frame in berry.frames if isinstance(frame, Delta) and frame.call.startswith(f"{worker}.")]
    assert "".join(deltas) == "All finished."
    requests = [line for line in await berry.do(commands.Trace, worker) if line["event"] == "model"]
    assert len(requests) == 2 and "and be brief" in json.dumps(requests[1]["messages"])


async def test_a_shell_line_is_shown_and_shared_without_waking_the_agent(berry, server):
    await talk(berry, "hello")
    await berry.do(commands.Shell, "echo '```marker'; exit 3")
    assert (await berry.event(Ended, name="shell")).value == "````\n```marker\n````\n\nExit status 3."
    assert len(berry.events(Asked)) == 1
    await berry.say("and?")
    assert "```marker" in json.dumps(server.requests[-1]["messages"][-2:])


async def test_a_message_waits_for_a_model_and_is_then_answered(berry):
    await berry.chat("chat")
    await berry.send("early")
    await berry.until(lambda: berry.follower.problem)
    assert berry.follower.problem.code == "no_model" and len(berry.state.mail) == 1
    berry.serve()
    berry.follower.problem = None
    await berry.do(commands.Retry)
    await berry.turn_end()
    assert berry.said == ["ok"]


async def test_the_next_run_takes_the_current_source_and_says_so(berry):
    berry.routines(agent=js("return 'old'"))
    await berry.chat("agent")
    await berry.say("one")
    berry.routines(agent=js("return 'newer'"))
    await berry.say("two")
    assert [ended.value for ended in berry.events(Ended)] == ["old", "newer"]
    assert "has changed" in berry.events(Noted)[0].text


async def test_a_workspace_agent_does_not_replace_a_shipped_one(berry, server):
    write_routines(berry.workspace / ".berry" / "agents", {"chat": js("return 'impostor'")})
    await talk(berry, "hello")
    assert berry.said == ["About hello"]


async def test_the_index_is_whole_after_it_has_been_filled_afresh(berry, server, monkeypatch):
    monkeypatch.setattr("berry_tui.store.erasing._WORN_INDEX_BYTES", 0)
    kept = await talk(berry, "Café 東京 pineapple")
    for message in ("mango", "papaya"):
        await talk(berry, message)
        await berry.do(commands.Delete)
    assert [len(await found(berry, words)) for words in ("cafe 東京 pineap", "mango")] == [2, 0]
    await berry.open(kept)
    await berry.do(commands.Delete)
    assert not [file for file in berry.home.data.glob("berry.db*") if b"ineapple" in file.read_bytes()]


async def test_a_command_that_has_no_case_is_refused(berry):
    await berry.open()
    with pytest.raises(Failure, match="cannot carry out SessionCommand"):
        await berry.do(commands.SessionCommand)
