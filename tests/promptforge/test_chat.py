import msgspec

from berry_tui.protocol import commands
from berry_tui.protocol.entries import Fault, Message, Output, Reply, entries_of
from berry_tui.protocol.events import RunStarted
from berry_tui.protocol.frames import Delta
from tests.promptforge.writing import last_text, main, write
from tests.support.model_server import HttpError

CHAT = """local talk = messages.new():system('Be brief.')
repeat
  local line, live = user_input()
  if live then models.loop(m, talk:user(line)) end
until not live"""


def transcript(berry):
    return [(type(entry), entry.text) for entry in entries_of(berry.journal)]


def contents(body):
    return [message["content"] for message in body["messages"]]


async def test_a_conversation_streams_and_survives_a_restart(berry):
    server = berry.serve(lambda body: last_text(body).upper())
    write(berry, main(CHAT))
    await berry.chat("p")
    await berry.say("one")
    assert any(isinstance(frame, Delta) for frame in berry.frames)
    await berry.restart()
    await berry.say("two")
    assert transcript(berry) == [(Message, "one"), (Reply, "ONE"), (Message, "two"), (Reply, "TWO")]
    assert [contents(body) for body in server.requests] == [["Be brief.", "one"], ["Be brief.", "one", "ONE", "two"]]
    new = [[message["parts"][0]["text"] for message in line["messages"]] for line in berry.trace("model")]
    assert new == [["one"], ["ONE", "two"]]


async def test_each_message_is_stored_a_fixed_number_of_times(berry):
    berry.replies(p=[text for n in range(12) for text in (f"reply-{n}.", "aside")])
    aside = "local copy = table.move(talk, 1, #talk, 1, {}) copy[#copy + 1] = {role = 'user', content = 'title?'}"
    write(berry, main(CHAT.replace("end\n", f"{aside} models.loop(m, copy) end\n")))
    await berry.chat("p")
    for number in range(12):
        await berry.say(f"message-{number}.")
    stored = msgspec.json.encode(berry.journal).decode()
    assert [stored.count(text) for text in ("message-1.", "message-10.", "reply-1.")] == [3, 3, 1]


async def test_a_failed_request_or_an_interruption_ends_only_the_turn(berry, release):
    def respond(body):
        if last_text(body) == "fail":
            yield HttpError(400, "Refused")
        yield "half"
        if last_text(body).endswith("slow"):
            release.wait()

    server = berry.serve(respond)
    write(berry, main(CHAT))
    await berry.chat("p")
    await berry.say("fail")
    assert berry.state.failed
    await berry.send("slow")
    await berry.until(lambda: any(stream.text for stream in berry.state.streams.values()))
    await berry.do(commands.Interrupt)
    await berry.turn_end()
    await berry.restart()
    await berry.say("again")
    assert contents(server.requests[-1]) == ["Be brief.", "fail\n\nslow", "half", "again"]
    assert [kind for kind, _ in transcript(berry)] == [Message, Fault, Message, Reply, Message, Reply]
    assert len(berry.events(RunStarted)) == 1


async def test_a_prompt_that_works_on_after_a_failed_loop_fails(berry):
    berry.replies(p=[{"error": "down"}, "unused"])
    write(berry, main(CHAT.replace("end\n", "models.infer(m, talk[#talk].content) end\n")))
    await berry.chat("p")
    await berry.say("hi")
    assert (berry.state.failed, berry.state.runs, len(berry.trace("model"))) == (True, {}, 1)


async def test_ui_follows_the_chosen_model(berry):
    server = berry.serve(lambda body: body["model"])
    server.pages["/v1/models"]["data"].append({"id": "other"})
    code = "while input.connected() do local text = input.ask() "
    code += "models.loop(models.get(ui().selected_model), messages.new():user(text)) end"
    write(berry, main(code), models={}, capabilities=["promptforge/user-input"])
    await berry.chat("p")
    await berry.say("a")
    await berry.do(commands.ChooseModel, "test/other")
    await berry.say("b")
    assert berry.said == ["mock", "other"]


async def test_a_first_message_that_was_answered_as_args_is_not_read_again(berry):
    berry.replies(p=["first"])
    write(berry, main("models.loop(m, messages.new():user(args)) return 'then ' .. user_input()"))
    await berry.chat("p")
    await berry.say("a")
    await berry.say("b")
    assert transcript(berry) == [(Message, "a"), (Reply, "first"), (Message, "b"), (Output, "then b")]


async def test_a_result_that_was_streamed_is_not_shown_again(berry):
    berry.replies(p=["quiet", "loud"])
    write(berry, main("local t = messages.new():user(models.infer(m, args)) models.loop(m, t) return t[2].content"))
    await berry.chat("p")
    await berry.say("a")
    assert transcript(berry) == [(Message, "a"), (Reply, "loud")]


async def test_outside_a_chat_the_person_is_asked_if_there_is_one(berry):
    write(berry, main("local text, live = user_input() return tostring(live) .. ' ' .. text"))
    assert (await berry.run("p", attended=False)).startswith("false User input is unavailable")
    running = await berry.start("p")
    await berry.answer("here")
    assert await berry.result(running) == "true here"
