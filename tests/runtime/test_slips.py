"""Models that bend the protocol, and servers that say in their own words that the window is full."""

import json
import re
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from berry_tui.base.home import shipped_agents
from berry_tui.protocol.events import Ended, Started, Summarised
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.talking.repeats import STOPPED_AT
from berry_tui.runtime.talking.slips import as_meant
from tests.support.harness import PORTS, ManualClock, calls, js, run_command, task, write_routines
from tests.support.model_apis import is_summary
from tests.support.model_server import Call, HttpError, ModelServer, Reasoning


@pytest.mark.parametrize("silence", ["", " \n", [Reasoning("Hm.")]])
async def test_an_empty_answer_to_the_person_is_corrected(berry, silence):
    berry.routines(desk={"port": PORTS})
    replies = iter([silence, "Hello."])
    server = berry.serve(lambda body: next(replies))
    await berry.chat("desk")
    await berry.say("Hi")
    assert berry.said[-1] == "Hello." and "was empty" in server.requests[1]["messages"][-1]["content"]


def test_and_after_two_corrections_the_person_is_told(home, workspace):
    with ModelServer(lambda body: "") as server:
        server.configure(home)
        done = run_command("run", "chat", "Hi", cwd=workspace)
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 3) and "empty answer" in done.stderr


async def test_after_a_task_or_a_timer_silence_is_an_answer(berry):
    timer = ("runtime.schedule.create", {"session": "current", "after": 5})
    berry.routines(desk={"port": PORTS, "tools": [task("work"), timer[0]]}, work=js("await context.sleep(1)"))
    berry.replies(desk=[calls(timer, work=1), "", "", ""])
    berry.clock = ManualClock()
    await berry.chat("desk", grants=(timer[0],))
    await berry.say("Go")
    await berry.event(Started, name="context.sleep")
    for count in (1, 2):
        berry.clock.advance(3)
        await berry.event(Ended, count, name="desk")
    assert not [event for event in berry.events(Ended) if event.error]


@pytest.mark.parametrize(
    ("tool", "given", "meant"),
    [
        ("files.read", {"path": "a", "offset": "2", "limit": None}, {"path": "a", "offset": 2}),
        ("files.read", {"path": "a", "offset": "", "limit": " 1 "}, {"path": "a", "limit": 1}),
        ("files.read", '{"path": "a"}', {"path": "a"}),
        ("files.search", {"pattern": "true", "ignore_case": "True"}, {"pattern": "true", "ignore_case": True}),
        ("files.search", {"pattern": "404", "glob": None}, {"pattern": "404"}),
        ("nested", {"rows": '[{"n": "1"}]', "mood": "Calm"}, {"rows": [{"n": 1}], "mood": "calm"}),
        ("nested", {"rows": {"n": 1.5}, "either": "7"}, {"rows": [{"n": 1.5}], "either": "7"}),
    ],
)
async def test_what_has_one_meaning_is_taken(berry, workspace, tool, given, meant):
    (workspace / "a").write_text("one\ntwo\n")
    rows = {"type": "array", "items": {"type": "object", "properties": {"n": {"type": "number"}}}}
    fields = {"rows": rows, "mood": {"enum": ["calm"]}, "either": {"type": ["integer", "string"]}}
    berry.routines(top={"tools": [tool]}, nested=js("return 1", input={"type": "object", "properties": fields}))
    berry.replies(top=[calls((tool, given)), "Done."])
    await berry.run("top")
    assert berry.events(Started)[0].input == meant and not berry.events(Ended, name=tool)[0].error


@pytest.mark.parametrize("given", [{"path": None}, {"path": "a", "offset": "two"}, {"path": "a", "offset": "1.5"}])
async def test_what_has_none_is_refused_a_bounded_number_of_times(berry, given):
    berry.routines(top={"tools": ["files.read"]})
    berry.replies(top=[calls(("files.read", given | {"limit": number})) for number in range(1, 50)])
    assert "could not be used" in (await berry.failure("top")).message
    assert [event.error.code for event in berry.events(Ended, name="files.read")] == ["invalid_input"] * STOPPED_AT


def test_a_process_can_be_named_by_a_number():
    for name in ("process.read", "process.write", "process.stop"):
        assert as_meant({"process": 34}, ALL_TOOLS[name].input) == {"process": "34"}


SCALARS = st.sampled_from([None, True, 0, 2, 2.5, "", "2", "true", "null", "[1]", "{}", "a"])


@given(st.sampled_from(sorted(ALL_TOOLS)), st.data())
def test_an_input_that_fits_is_never_changed(name, data):
    schema = ALL_TOOLS[name].input
    values = st.one_of(SCALARS, st.lists(SCALARS, max_size=2))
    value = data.draw(st.fixed_dictionaries({}, optional=dict.fromkeys(schema.get("properties", ()), values)))
    meant = as_meant(value, schema)
    assert json.dumps(meant) == json.dumps(value) or not Draft202012Validator(schema).is_valid(value)


WRITTEN = '{"name": "files_write", "arguments": {"path": "made", "content": ""}}'


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{WRITTEN}\n</tool_call>",
        f"I will make the file.\n\n```json\n{WRITTEN}\n```\n",
        WRITTEN.replace("arguments", "parameters").replace("_write", ".write"),
        '<function=files_write>{"path": "made", "content": ""}</function>',
        '[TOOL_CALLS]files_write[ARGS]{"path": "made", "content": ""}',
        '<invoke name="files_write"><parameter name="path">made</parameter></invoke>',
    ],
)
async def test_a_call_that_is_written_as_text_is_neither_run_nor_the_answer(berry, workspace, text):
    berry.routines(top={"tools": ["files.write"]})
    berry.replies(top=[text, "I cannot."])
    assert await berry.run("top", grants=("files.write",)) == "I cannot."
    berry.replies(top=[text] * 3)
    assert "as text" in (await berry.failure("top", grants=("files.write",))).message
    assert not list(workspace.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Blueberry", "arguments": ["sweet"]}',
        "I used `files.write` (see above).",
        f"A call looks like this:\n\n```json\n{WRITTEN}\n```\n\n" + "Here is what each field means. " * 10,
    ],
)
async def test_an_answer_that_only_speaks_of_calls_stands(berry, text):
    berry.routines(top={"tools": ["files.write"]})
    berry.replies(top=[text])
    assert await berry.run("top") == text


@pytest.mark.parametrize(
    ("text", "stands"),
    [
        (f"The call was:\n{WRITTEN}\n\nAnd the file is there.", True),
        (f"I will do it once more: {WRITTEN}", False),
        (f"{WRITTEN.replace('made', 'other')}\nAnd the file is there.", False),
        (f"I called {WRITTEN} and go on with {WRITTEN.replace('made', 'other')}", False),
    ],
)
async def test_an_answer_may_quote_the_call_that_was_just_made(berry, text, stands):
    berry.routines(top={"tools": ["files.write"]})
    berry.replies(top=[calls(("files.write", {"path": "made", "content": ""})), text, "Corrected."])
    assert await berry.run("top", grants=("files.write",)) == (text if stands else "Corrected.")


async def test_the_assistant_is_told_the_time_and_cannot_set_a_reminder_in_the_past(berry, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    berry.clock = ManualClock(1_800_000_000)
    server = berry.serve()
    await berry.chat("assistant")
    await berry.say("Hi")
    berry.clock.advance(600)
    await berry.say("And now?")
    assert server.requests[1]["messages"][:2] == server.requests[0]["messages"]
    assert re.findall(r"2027-01-15 \d\d:\d\d", str(server.requests[1])) == ["2027-01-15 17:00", "2027-01-15 17:10"]
    failure = await berry.failure(
        str(shipped_agents() / "assistant/remind.md"), {"text": "Tea", "at": "2024-05-01T09:00"}
    )
    assert "has passed: it is 2027-01-15T17:10" in failure.message and not berry.state.schedules


def with_window(size, refusal, respond=lambda body: "ok"):
    def model(body):
        if len(json.dumps(body, ensure_ascii=False).encode()) > size:
            return refusal
        return "A summary." if is_summary(body) else respond(body)

    return model


@pytest.mark.parametrize(
    "refusal",
    [
        HttpError(400, "Prompt too long"),
        HttpError(400, "输入内容过长"),
        HttpError(422, "E1207"),
        HttpError(413, "request_too_large"),
        HttpError(500, "Context size has been exceeded."),
    ],
    ids=repr,
)
async def test_a_full_window_is_noticed_whatever_the_servers_words(berry, refusal):
    berry.routines(desk={"port": PORTS})
    berry.serve(with_window(20_000, refusal))
    await berry.chat("desk")
    for number in range(12):
        await berry.say(f"{number} " + "x" * 4000)
        assert not berry.state.failed
    assert berry.events(Summarised)


async def test_a_request_that_is_rejected_for_another_reason_costs_no_conversation(berry):
    berry.routines(desk={"port": PORTS})
    server = berry.serve()
    await berry.chat("desk")
    await berry.say("x" * 8000)
    server.respond = lambda body: HttpError(400, "No such parameter")
    await berry.say("And?")
    assert "No such parameter" in berry.events(Ended)[-1].error.message and not berry.events(Summarised)


@pytest.mark.parametrize(("text", "tokens_per_byte"), [("言葉", 1 / 3), ("1 2 ", 1)])
async def test_it_summarises_in_time_in_any_script(berry, text, tokens_per_byte):
    def respond(body):
        tokens = int(len(json.dumps(body["messages"], ensure_ascii=False).encode()) * tokens_per_byte)
        server.usage = {"prompt_tokens": tokens, "completion_tokens": 1}
        sent.append(0 if is_summary(body) else tokens)
        return "ok"

    berry.routines(desk={"port": PORTS})
    server, sent = berry.serve(respond, model="context = 8000"), []
    await berry.chat("desk")
    for _ in range(20):
        await berry.say(text * 200)
    assert berry.events(Summarised) and max(sent) <= 8000


async def test_a_model_is_told_that_a_summary_took_its_skill_and_skills_fit_a_small_window(berry, workspace):
    for number in range(181):
        (skill := workspace / f".agents/skills/skill-{number}").mkdir(parents=True)
        (skill / "SKILL.md").write_text(f"---\nname: skill-{number}\ndescription: {'Words. ' * 40}\n---\nBoil water.")
    replies = iter([Call("runtime_skills_load", {"name": "skill-7"})])
    server = berry.serve(with_window(32_000, HttpError(400), lambda body: next(replies, "ok")), model="context = 8192")
    await berry.chat("assistant")
    while not berry.events(Summarised):
        await berry.say("x" * 3000)
        assert not berry.state.failed
    assert "no longer here: the skill skill-7" in str(server.requests[-1])


async def test_media_inside_a_classifiers_state_reach_the_model_as_media(berry, workspace):
    image = b64encode(b"\x89PNG\r\n\x1a\n" + bytes(3000)).decode()
    write_routines(berry.source, {"judge": {"classify": True}})
    server = berry.serve(lambda body: json.dumps({"done": {"noul": 0.9}}))
    state = {"goal": "Log in", "screen": {"parts": [{"mediaType": "image/png", "raw": image}]}}
    questions = {"done": {"type": "noul", "instructions": "Is it done?"}}
    await berry.event(Ended, call=await berry.start("judge", {"state": state, "questions": questions}))
    text, picture = server.requests[0]["messages"][-1]["content"]
    assert "Log in" in text["text"] and image not in text["text"] and image in picture["image_url"]["url"]


async def test_the_author_is_offered_choose_pattern(berry):
    server = berry.serve()
    await berry.chat("author")
    await berry.say("Hi")
    assert "choose_pattern" in [tool["function"]["name"] for tool in server.requests[0]["tools"]]
