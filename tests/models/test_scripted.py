import asyncio

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.models.connection import ModelFailure
from berry_tui.models.scripted import ReplyScript


def script(*replies, **options):
    return ReplyScript({"chat": list(replies)}, "replies.yaml", **options)


async def test_a_request_takes_the_first_unused_reply_that_fits(ask):
    replies = script({"when": 'the "left"', "text": "L"}, {"text": "any"}, {"when": "never", "text": "N"})
    assert (await ask(replies)).text == "any"
    assert (await ask(replies, input={"task": 'do the "left" half'})).text == "L"
    with pytest.raises(ModelFailure, match=r"No scripted reply is left for chat whose `when` fits.*replies\.yaml"):
        await ask(replies)


async def test_text_streams_and_calls_get_distinct_ids(ask):
    pieces = []
    replies = script({"text": "word " * 20, "calls": [{"name": "a", "input": "x"}, {"name": "a"}]})
    reply = await ask(replies, on_delta=lambda text, _: pieces.append(text))
    assert len(pieces) > 1
    assert "".join(pieces) == reply.text == "word " * 20
    assert [call.input for call in reply.calls] == ["x", {}]
    assert reply.calls[0].id != reply.calls[1].id


async def test_output_is_json_when_there_is_a_schema(ask):
    replies = script({"output": "yes"}, {"output": "yes"}, {"output": None})
    assert (await ask(replies)).text == "yes"
    assert (await ask(replies, schema={"type": "string"})).text == '"yes"'
    assert (await ask(replies, schema={})).text == "null"


async def test_recorded_replies_and_errors_are_skipped_on_resume(ask):
    replies = [{"text": "one"}, {"error": "down"}, {"text": "three"}]
    first, resumed = script(*replies), script(*replies)
    resumed.skip((await ask(first)).opaque)
    with pytest.raises(ModelFailure, match="down") as caught:
        await ask(first)
    assert not caught.value.retryable
    for opaque in (caught.value.opaque, None, "x", {"routine": "other", "reply": 2}, {"reasoning_field": "reasoning"}):
        resumed.skip(opaque)
    assert (await ask(resumed)).text == "three"


async def test_a_cancelled_request_leaves_its_reply_used(ask):
    slept = asyncio.Queue()

    async def sleep(seconds):
        slept.put_nowait(seconds)
        await asyncio.Event().wait()

    replies = script({"text": "slow", "delay": 60}, {"text": "next"}, sleep=sleep)
    request = asyncio.create_task(ask(replies))
    assert await slept.get() == 60
    request.cancel()
    assert (await ask(replies)).text == "next"


async def test_every_need_goes_to_the_script_and_is_checked_against_its_model(catalog):
    replies = ReplyScript({"$model": {"id": "m", "context": 2000, "tool_choice": ["auto"]}}, "replies.yaml")
    scripted = catalog(script=replies)
    assert await scripted.select(ModelNeed(provider="a", id="b", supported_parameters=("top_k",))) is replies
    assert (replies.info.id, replies.info.context) == ("m", 2000)
    with pytest.raises(Failure, match=r"requires tool_choice \[allowed_tools\], but it has \[auto\]"):
        await scripted.select(ModelNeed(tool_choice=("allowed_tools",)))


async def test_a_file_may_have_a_bom_and_crlf(tmp_path, ask):
    (tmp_path / "r.yaml").write_bytes(b"\xef\xbb\xbfchat:\r\n  - text: no\r\n")
    assert (await ask(ReplyScript.load(tmp_path / "r.yaml"))).text == "no"


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (None, "No such file"),
        ("[a]", "must map routine names"),
        ("chat: {text: a}", "chat must be a list"),
        ("chat: [hello]", "reply 1 of chat must be a mapping"),
        ("chat: [{text: a}, {txet: a}]", "reply 2 of chat has the unknown key txet. Use text"),
        ("chat: [{delay: -1}]", "delay"),
        ("chat: [{calls: [{input: 1}]}]", "name"),
        ("$model: {thinking: maybe}", '$model.thinking must be one of "never"'),
    ],
)
def test_a_bad_file_says_what_to_change(tmp_path, content, says):
    if content:
        (tmp_path / "r.yaml").write_text(content)
    with pytest.raises(Failure) as caught:
        ReplyScript.load(tmp_path / "r.yaml")
    assert "r.yaml" in caught.value.message
    assert says in caught.value.message
