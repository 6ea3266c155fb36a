"""What a generator sends, corrections, truncation, retries and `configure`."""

import json

import pytest

from berry_tui.protocol.events import Asked, Ended, Replied
from tests.support.harness import calls, js, task
from tests.support.model_server import Call, Finish, HttpError

COUNT = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def in_turn(*replies):
    left = iter(replies)
    return lambda body: next(left)


@pytest.mark.parametrize(
    ("input", "sent"),
    [
        ("plain", "plain"),
        ({"a": [1]}, '{"a":[1]}'),
        ({"parts": [{"mediaType": "image/png", "raw": PIXEL}]}, "data:image/png"),
    ],
)
async def test_input_is_text_json_or_native_content(berry, input, sent):
    berry.routines(top={"body": "Be brief."})
    server = berry.serve()
    await berry.run("top", input)
    system, user = server.requests[0]["messages"]
    assert system["content"].strip() == "Be brief."
    assert sent in str(user["content"])


async def test_an_input_that_is_no_object_is_wrapped_for_the_model_and_unwrapped_again(berry):
    berry.routines(top={"tools": ["twice"]}, twice=js("return input * 2", input={"type": "integer"}))
    server = berry.serve(in_turn(Call("twice", {"input": 21}), "done"))
    await berry.run("top")
    assert server.requests[1]["messages"][-1]["content"] == "42"


async def test_two_corrections_quote_the_violation_and_a_third_is_not_made(berry):
    berry.routines(top={"output": COUNT})
    berry.replies(top=["many", {"output": {"count": "x"}}, {"output": {"count": 2}}])
    assert await berry.run("top") == {"count": 2}
    assert "integer" in berry.told("top")[2]
    berry.replies(top=["a", "b", "c", {"output": {"count": 2}}])
    assert (await berry.failure("top")).code == "invalid_output"
    assert len(berry.trace("model")) == 3


async def test_what_is_cut_off_is_marked_and_never_taken_as_output_or_arguments(berry):
    berry.routines(top={"output": COUNT, "tools": ["pay"]}, pay=js("return 1"))
    cut = Finish("length")
    berry.serve(in_turn([Call("pay", {"input": 1}), cut], ['{"count": 1}', cut], '{"count": 12}'))
    assert await berry.run("top") == {"count": 12}
    assert [reply.truncated for reply in berry.events(Replied)] == [True, True, False]
    assert berry.path == ["top"]


async def test_words_while_it_waits_for_a_task_are_not_held_to_the_output_schema(berry, gates):
    berry.routines(top={"output": COUNT, "tools": [task("web.gate")]})
    berry.replies(top=[calls(("web.gate", "g")), "Waiting.", {"output": {"count": 1}}])
    run = await berry.start("top")
    await berry.event(Replied, text="Waiting.")
    gates["g"].set()
    assert await berry.result(run) == {"count": 1}


def configured(fields, policy, **frontmatter):
    top = {"configure": {"routine": "policy", "fields": fields}, "tools": ["left", "right"], **frontmatter}
    return {"top": top, "policy": policy, "left": js("return 'L'"), "right": js("return 'R'")}


async def test_each_decision_starts_from_the_defaults_and_a_retry_keeps_its_choice(berry):
    policy = js("return input.request.context.decision === 1 ? {effort: 'high', max_output_tokens: 77} : {}")
    berry.routines(**configured(["effort", "max_output_tokens"], policy, model={"effort": "low"}))
    server = berry.serve(in_turn(HttpError(503, headers={"Retry-After": "0"}), Call("left", {"input": 1}), "done"))
    await berry.run("top")
    assert [asked.effort for asked in berry.events(Asked)] == ["high", "high", "low"]
    assert [77 in body.values() for body in server.requests] == [True, True, False]
    assert berry.path.count("policy") == 2


@pytest.mark.parametrize(
    "model",
    [
        {"provider": "test", "id": "other"},
        {"select": {"operation": "generation", "supported_parameters": ["thinking"]}},
    ],
)
async def test_configure_chooses_among_the_persons_models(berry, model):
    berry.routines(**configured(["model"], js(f"return {{model: {json.dumps(model)}}}")))
    server = berry.serve(rest='[providers.test.models.other]\nsupported_parameters = ["thinking"]')
    text = berry.home.config_file.read_text()
    berry.home.config_file.write_text(text.replace("[models]", '[models]\npool = ["test/other"]'))
    await berry.run("top")
    assert server.requests[0]["model"] == "other"


@pytest.mark.parametrize(
    ("tools", "allowed", "ran"),
    [(["left"], ["left"], ["left"]), ([], [], []), (["right", "left"], None, ["left", "right"])],
)
async def test_a_mask_keeps_every_definition_and_is_checked_again(berry, tools, allowed, ran):
    berry.routines(**configured(["tools"], js(f"return {{tools: {tools}}}")))
    berry.replies(top=[calls(left=1, right=1), "done"])
    await berry.run("top")
    first = berry.trace("model")[0]
    assert list(first["tools"]) == ["left", "right"]
    assert (first["allowed"] if allowed is None else list(first["allowed"])) == allowed
    assert [name for name in berry.path if name in ("left", "right")] == ran


@pytest.mark.parametrize(
    ("choice", "named"),
    [
        ("{model: {provider: 'a', id: 'b'}}", "model"),
        ("{tools: ['middle']}", "middle"),
        ("{tools: ['left']}", "allowed_tools"),
        ("{effort: 'high'}", "effort"),
        ("{max_output_tokens: 5}", "max_output_tokens"),
        ("'high'", "object"),
    ],
)
async def test_a_choice_that_cannot_be_met_fails_before_inference(berry, choice, named):
    berry.routines(**configured(["tools", "effort", "max_output_tokens"], js(f"return {choice}")))
    berry.replies({"supported_parameters": [], "tool_choice": ["auto", "none"]}, top=["unused"])
    assert named in (await berry.failure("top")).message
    assert not berry.trace("model")


async def test_evidence_is_a_preview_and_the_reader_gives_the_generators_whole_context(berry):
    policy = js("await tools['runtime.context.read']({}); return {}", "runtime.context.read")
    berry.routines(**configured(["effort"], policy))
    berry.replies(top=[calls(left=1), "done"])
    await berry.run("top", long := "q" * 9000)
    brief = berry.trace("enter", routine="policy")[1]["input"]
    assert brief["request"]["tools"] == ["left", "right"]
    assert not brief["evidence"]["input"]["complete"]
    assert [one["role"] for one in json.loads(brief["evidence"]["latest_exchange"]["text"])] == ["assistant", "tool"]
    first, second = (event.value for event in berry.events(Ended, name="runtime.context.read"))
    assert first == {"input": long, "messages": [{"role": "user", "parts": [{"text": long}]}]}
    assert [message["role"] for message in second["messages"]] == ["user", "assistant", "tool"]


async def test_a_reader_sees_its_own_context_with_no_result_made_up(berry):
    berry.routines(top={"tools": ["kid"]}, kid={"tools": ["runtime.context.read"]})
    berry.replies(top=[calls(kid="errand"), "done"], kid=[calls(("runtime.context.read", {})), "ok"])
    await berry.run("top", "secret")
    seen = berry.events(Ended, name="runtime.context.read")[0].value
    assert [message["role"] for message in seen["messages"]] == ["user", "assistant"]
    assert "secret" not in str(seen)


async def test_a_request_in_flight_at_a_crash_is_sent_again_with_its_choice(berry):
    berry.routines(**configured(["effort"], {"classify": True, "output": {"enum": [{"effort": "high"}, {}]}}))
    berry.replies(policy=[{"output": {"effort": "high"}}], top=[{"delay": 60}])
    await berry.start("top", limits={"calls": 2})
    await berry.event(Asked, name="top")
    berry.replies(top=["done"])
    assert await berry.result(await berry.resume()) == "done"
    assert [asked.effort for asked in berry.events(Asked, name="top")] == ["high", "high"]
