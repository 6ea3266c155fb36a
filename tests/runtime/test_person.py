"""Requests, grants and published actions."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Answer, Press
from berry_tui.protocol.events import Ended, Read, Requested
from tests.support.harness import PORTS, js, run_command
from tests.support.model_server import Call

REQUEST = "runtime.user.request"
ASK = js(f"return tools['{REQUEST}'](input)", REQUEST)
NESTED = {"top": js("return tools.mid(input)", "mid"), "mid": js("return tools.ask(input)", "ask"), "ask": ASK}
SIZES = ["S", {"id": "l", "label": "Large"}]


async def test_each_question_gets_its_own_answer_in_any_order(berry):
    asks = [Call("runtime_user_request", {"prompt": prompt}, prompt) for prompt in ("Fruit", "Hour")]
    berry.routines(top={"tools": [REQUEST]})
    server = berry.serve(lambda body: asks if len(body["messages"]) == 2 else "ok")
    run = await berry.start("top")
    await berry.answer("noon", "Hour")
    await berry.answer("fig", "Fruit")
    await berry.result(run)
    results = {one["tool_call_id"]: one["content"] for one in server.requests[1]["messages"][3:]}
    assert "fig" in results["Fruit"]
    assert "noon" in results["Hour"]


async def test_a_request_from_any_depth_names_its_asker_survives_a_restart_and_is_answered_once(berry):
    berry.routines(**NESTED)
    await berry.start("top", {"prompt": "Sail?"})
    request = await berry.question()
    run = await berry.resume()
    await berry.do(Answer, request.call, "aye")
    with pytest.raises(Failure, match="no longer open"):
        await berry.do(Answer, request.call, "nay")
    assert await berry.result(run) == {"status": "answered", "value": "aye"}
    assert [event.asker for event in berry.events(Requested)] == ["ask"]


def test_with_nobody_to_answer_a_nested_question_is_reported_at_once(berry):
    berry.routines(**NESTED)
    done = run_command("run", "top", "--path", berry.source, "--input", '{"prompt": "Sail?"}', cwd=berry.workspace)
    assert done.returncode == 3
    assert "? ask asks:\n    Sail?" in done.stderr and "Waiting for an answer. Go on with: berry answer" in done.stderr


@pytest.mark.parametrize(
    ("form", "wrong", "typed", "value"),
    [
        ({"choices": SIZES}, "XL", "large", "l"),
        ({"choices": SIZES, "multiple": True}, "S", "1, 2", ["S", "l"]),
        ({"choices": ["a, b", "c", "d"], "multiple": True}, "c", '["a, b", 3]', ["a, b", "d"]),
        ({"choices": SIZES, "other": True}, 3, "XL", "XL"),
        ({"schema": {"type": "object", "required": ["n"]}}, {}, '{"n": 1}', {"n": 1}),
        ({"schema": {"type": "string"}}, 1, "1066", "1066"),
    ],
)
async def test_an_answer_must_fit_and_a_wrong_one_leaves_the_request_open(berry, form, wrong, typed, value):
    berry.routines(ask=ASK)
    run = await berry.start("ask", {"prompt": "?", **form})
    with pytest.raises(Failure):
        await berry.answer(wrong)
    await berry.answer(typed, typed=True)
    assert await berry.result(run) == {"status": "answered", "value": value}


async def test_a_request_can_be_declined(berry):
    berry.routines(ask=ASK)
    run = await berry.start("ask", {"prompt": "?"})
    await berry.answer(decline=True)
    assert await berry.result(run) == {"status": "declined"}


async def test_a_request_expires_even_while_berry_is_off(berry, clock):
    berry.routines(ask=ASK)
    await berry.start("ask", {"prompt": "?", "expires": 60})
    await berry.question()
    await berry.crash()
    clock.advance(61)
    await berry.open(berry.session)
    with pytest.raises(Failure, match="expired"):
        await berry.answer("late")
    assert await berry.result(await berry.resume()) == {"status": "expired"}


async def test_a_question_that_loses_a_race_is_withdrawn(berry):
    berry.routines(top=js(f"await Promise.race([tools['{REQUEST}']({{prompt: '?'}}), context.sleep(0.01)])", REQUEST))
    await berry.run("top")
    assert [line["status"] for line in berry.trace("answer")] == ["withdrawn"]


@pytest.mark.parametrize(
    ("answer", "asked"), [("once", [2, 2]), ("no", [2, 2]), ("session", [1, 1]), ("always", [1, 0])]
)
async def test_a_grant_lasts_as_long_as_the_person_said(berry, workspace, answer, asked):
    twice = "for (const _ of [1, 2]) await tools['process.run']({command: 'touch made'}).catch(() => 0)"
    berry.routines(top=js(twice, "process.run"))
    for count in asked:
        run = await berry.start("top")
        for _ in range(count):
            await berry.answer(answer)
        await berry.result(run)
        assert len(berry.events(Requested, reason="permission")) == count
    assert (workspace / "made").exists() == (answer != "no")


async def with_a_button(berry, action):
    components = [
        {"id": "word", "component": "Text", "text": "Ring"},
        {
            "id": "root",
            "component": "Button",
            "child": "word",
            "action": {"event": {"name": "ring", "context": {"n": 2}}},
        },
    ]
    publish = (
        f"await tools['runtime.ui.publish']({{surface: 'bell', components: {components}, actions: {{ring: {action}}}}})"
    )
    berry.routines(
        desk=js(f"if ((await context.receive()).source === 'user') {publish}", "runtime.ui.publish", "bell", port=PORTS)
    )
    berry.routines(bell=js("return 'old'.repeat(input.n)"))
    await berry.chat("desk")
    await berry.say("show")
    await berry.restart()


async def test_a_press_calls_the_publishers_tool_once_on_its_revision(berry):
    await with_a_button(berry, "{call: 'bell'}")
    berry.routines(bell=js("return 'new'"))
    for _ in range(2):
        await berry.do(Press, "bell", 1, "root", key="k")
    assert (await berry.event(Ended, shown=True)).value == "oldold"
    await berry.settle()
    assert berry.path.count("bell") == 1


async def test_a_press_can_be_a_message_to_the_agent(berry):
    await with_a_button(berry, "{send: true}")
    await berry.do(Press, "bell", 1, "root")
    assert (await berry.event(Read, source="action")).content["context"] == {"n": 2}


async def test_a_press_on_a_removed_surface_does_not_fit_a_new_one_of_that_name(berry):
    await with_a_button(berry, "{call: 'bell'}")
    shown = berry.state.surfaces["bell"]
    again = {"surface": "bell", "components": shown.components, "actions": shown.actions}
    redo = f"for (const one of [{{surface: 'bell', remove: true}}, {again}]) await tools['runtime.ui.publish'](one)"
    berry.routines(desk=js(redo, "runtime.ui.publish", "bell", port=PORTS))
    await berry.restart()
    await berry.say("again")
    with pytest.raises(Failure):
        await berry.do(Press, "bell", shown.version, "root")
    await berry.do(Press, "bell", berry.state.surfaces["bell"].version, "root")
