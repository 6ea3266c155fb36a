"""What fits in a model's window: references, deferred tools, oversized results and summaries."""

import json
import re
from base64 import b64encode

import pytest

from berry_tui.protocol.events import Asked, Ended, Posted, Summarised
from berry_tui.runtime.talking.summariser import MOST_OVERFLOWS, MOST_PARTS
from tests.support.harness import PORTS, calls, js, task
from tests.support.model_apis import is_summary
from tests.support.model_server import Call, HttpError

NUMBERS = ",".join(map(str, range(9000)))


def address_in(message):
    return re.search(r"berry://[\w./@-]*\w", message["content"])[0]


def offered(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])]


async def test_load_reads_what_the_build_refers_to_and_nothing_else(berry):
    berry.routines(
        top={"body": "See [[recipe]]"},
        other={"body": "See [[diary]]"},
        recipe={"content": True, "body": "Two eggs."},
        diary={"content": True, "body": "Private."},
    )
    server = berry.serve()
    await berry.run("other")
    foreign = address_in(server.requests[0]["messages"][0])

    def respond(body):
        own = {"$ref": address_in(body["messages"][0])}
        return (
            [Call("load", {"from": one}) for one in (own, foreign, "/etc/hosts")]
            if len(body["messages"]) == 2
            else "ok"
        )

    server.respond = respond
    await berry.run("top")
    own, *others = sorted(berry.events(Ended, name="load"), key=lambda event: event.slot)
    assert own.value.strip() == "Two eggs."
    assert [event.error.code for event in others] == ["not_loadable"] * 2


async def test_a_deferred_tool_is_offered_only_once_it_is_loaded(berry):
    def respond(body):
        steps = [
            Call("rare", {"input": 1}),
            Call("load", {"from": address_in(body["messages"][0])}),
            Call("rare", {"input": 2}),
            "done",
        ]
        return steps[len(server.requests) - 1]

    berry.routines(top={"tools": [{"rare": {"deferred": True}}]}, rare=js("return input"))
    server = berry.serve(respond)
    await berry.run("top")
    assert ["rare" in offered(body) for body in server.requests] == [False, False, True, True]
    assert [line["input"] for line in berry.trace("enter", routine="rare")] == [2]


async def test_a_huge_result_is_kept_whole_and_the_model_gets_both_ends(berry):
    berry.routines(top={"tools": ["dump"]}, dump=js("return 'A' + 'x'.repeat(2e6) + 'Z'"))
    server = berry.serve(
        lambda body: Call("dump", {"input": 0}) if len(body["messages"]) == 2 else "ok", model="context = 8000"
    )
    await berry.run("top")
    given = server.requests[1]["messages"][-1]["content"]
    assert (given[0], given[-1], "characters cut" in given, len(given) < 10_000) == ("A", "Z", True, True)
    assert len(berry.events(Ended, name="dump")[0].value) == 2_000_002


@pytest.mark.parametrize("use", ["dump", task("dump")])
@pytest.mark.parametrize("ending", ["return", "throw"])
async def test_load_goes_on_exactly_where_a_result_was_cut(berry, use, ending):
    def respond(body):
        last = body["messages"][-1]
        if len(body["messages"]) == 2:
            return Call("dump", {"input": 0})
        return Call("load", {"from": address_in(last)}) if "characters cut" in last["content"] else "ok"

    dump = js(f"{ending} Array.from({{length: 9000}}, (_, i) => i).join()")
    berry.routines(top={"tools": [use], "configure": {"routine": "every", "fields": ["tools"]}}, dump=dump)
    berry.routines(every=js("return {tools: input.request.tools}"))
    server = berry.serve(respond, model="context = 3000")
    await berry.run("top")
    head = re.search(r"0,1,2,[\d,]*", server.requests[-2]["messages"][-1]["content"])[0]
    page = re.match(r"[\d,]+", server.requests[-1]["messages"][-1]["content"])[0]
    assert NUMBERS.startswith(head + page)


async def test_one_call_cannot_load_the_results_of_another(berry):
    peek = "for (let seq = 1; seq < 12; seq++) await tools.load({from: `berry://result/${seq}/0`}).catch(() => 0)"
    berry.routines(top={"tools": ["dump", "spy"]}, dump=js("return 'x'.repeat(1e5)"), spy=js(peek, "load"))
    berry.replies(top=[calls(dump=0), calls(spy=0), "ok"])
    await berry.run("top")
    assert {event.error.code for event in berry.events(Ended, name="load")} == {"not_loadable"}


def summarising(most=10**9):
    def respond(body):
        if len(json.dumps(body["messages"])) > most:
            return HttpError(400, "context_length_exceeded")
        return "GIST" if is_summary(body) else "noted"

    return respond


async def test_older_exchanges_are_summarised_in_view_and_history_stays_whole(berry):
    berry.routines(desk={"port": PORTS})
    server = berry.serve(summarising(), model="context = 1000")
    await berry.chat("desk")
    for number in range(7):
        await berry.say(f"note{number} " + "." * 500)
    assert berry.events(Summarised)[0].shown
    assert len(berry.events(Posted)) == 7
    before = server.requests[-1]["messages"]
    assert "GIST" in str(before)
    assert "note1" not in str(before)
    await berry.restart()
    await berry.say("more")
    assert server.requests[-1]["messages"][: len(before)] == before


@pytest.mark.parametrize(("most", "last"), [(20_000, "noted"), (10, None)])
async def test_a_summary_fits_a_window_that_has_shrunk_in_a_bounded_number_of_tries(berry, most, last):
    berry.routines(desk={"port": PORTS})
    server = berry.serve(lambda body: "r" * 5000)
    await berry.chat("desk")
    for _ in range(20):
        await berry.say("m" * 5000)
    server.respond = summarising(most)
    await berry.say("continue")
    assert len(berry.events(Asked)) <= 22 + MOST_PARTS + MOST_OVERFLOWS
    assert berry.state.failed == (last is None)
    assert last is None or (berry.said[-1], server.requests[-1]["messages"][-1]["content"][-8:]) == (last, "continue")
    assert last is None or "did not fit the model" in berry.events(Summarised, shown=True)[0].text


async def test_a_long_result_that_fills_the_window_is_kept_for_the_model_to_read(berry):
    script = ["o" * 7000, "p" * 7000, Call("dump", {"input": 0}), "ok"]
    berry.routines(desk={"port": PORTS, "tools": ["dump"]}, dump=js("return 'x'.repeat(6900)"))
    server = berry.serve(lambda body: "GIST" if is_summary(body) else script.pop(0), model="context = 7000")
    await berry.chat("desk")
    for _ in range(3):
        await berry.say("go")
    assert berry.events(Summarised) and server.requests[-1]["messages"][-1]["content"] == "x" * 6900


async def test_an_empty_summary_does_not_wipe_the_conversation(berry):
    berry.routines(desk={"port": PORTS})
    server = berry.serve(lambda body: "" if is_summary(body) else "noted", model="context = 1000")
    await berry.chat("desk")
    for number in range(7):
        await berry.say(f"note{number} " + "." * 500)
    assert berry.events(Summarised)
    assert "note0" in str(server.requests[-1]["messages"])


@pytest.mark.parametrize("use", ["snap", task("snap")])
@pytest.mark.parametrize("caption", [5, 50_000])
async def test_an_image_in_a_result_reaches_the_model_whole_and_only_its_text_is_cut(berry, use, caption):
    image = b64encode(b"\x89PNG\r\n\x1a\n" + bytes(90_000)).decode()
    snap = js(f"return {{parts: [{{text: 'c'.repeat({caption})}}, {{mediaType: 'image/png', raw: '{image}'}}]}}")
    berry.routines(top={"tools": [use]}, snap=snap)
    server = berry.serve(
        lambda body: Call("snap", {"input": 0}) if len(body["messages"]) == 2 else "ok", model="context = 8000"
    )
    await berry.run("top")
    sent = json.dumps(server.requests[-1])
    assert f"data:image/png;base64,{image}" in sent
    assert ("characters cut" in sent) == (caption > 8000)
    assert not berry.events(Summarised)
    assert image not in str(berry.trace("model"))


async def test_a_huge_message_that_is_not_the_persons_is_cut_too(berry):
    berry.routines(desk={"port": PORTS, "tools": ["shout"]})
    berry.routines(shout=js("await tools['runtime.session.send']({content: 'x'.repeat(1e5)})", "runtime.session.send"))
    berry.replies(desk=[calls(shout=0), "ok"])
    await berry.chat("desk")
    await berry.say("go")
    assert "characters cut" in berry.told("desk")[1]
    assert "load" in berry.trace("model")[1]["tools"]
