import asyncio
import gc
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil
import pytest

from berry_tui.api import Failure, events, open_runtime, tool
from berry_tui.host.listing import session_lock
from tests.support import authors
from tests.support.authors import PORTS, code, generator
from tests.support.model_server import Call, ModelServer
from tests.support.processes import until

cli = authors.cli
ASK = "await tools['runtime.user.request']({prompt: 'Which?', choices: ['a', 'b']})"


@pytest.fixture(autouse=True)
def in_workspace(workspace, monkeypatch):
    monkeypatch.chdir(workspace)


@dataclass
class Point:
    x: int
    y: int = 0


async def failure_of(work):
    with pytest.raises(Failure) as caught:
        await work
    return caught.value


async def test_runs_go_on_at_once_and_leave_nothing_running():
    everyone = threading.Barrier(20, timeout=30)

    def meet(number: int) -> int:
        everyone.wait()
        return number * 2

    code("main", "return await tools.meet({number: input})", tools=["meet"])
    children = set(psutil.Process().children())
    async with open_runtime(".", tools=[meet]) as runtime:
        assert await asyncio.gather(*(runtime.run("main", number) for number in range(20))) == list(range(0, 40, 2))
    assert set(psutil.Process().children()) <= children
    assert not any(thread.name.startswith("berry-tool") for thread in threading.enumerate())
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert (await failure_of(runtime.run("main"))).code == "closed"


async def test_a_model_is_offered_a_function_by_its_signature(home):
    def move(point: Point, by: int = 1, *, key: str) -> Point:
        """Move a point."""
        return Point(point.x + by, len(key))

    bodies = []

    def respond(body):
        bodies.append(body)
        return body["messages"][-1]["content"] if len(bodies) > 1 else Call("move", {"point": {"x": 1}})

    generator("main", tools=["move"])
    with ModelServer(respond) as server:
        server.configure(home)
        async with open_runtime(".", tools=[tool(partial(move, key="secret"), name="move")]) as runtime:
            assert await runtime.run("main", "go") == '{"x":2,"y":6}'
    offered = bodies[0]["tools"][0]["function"]
    assert offered["description"] == "Move a point."
    assert (list(offered["parameters"]["properties"]), offered["parameters"]["required"]) == (
        ["point", "by"],
        ["point"],
    )


@pytest.mark.parametrize(
    ("function", "input", "told"),
    [
        (lambda: 1 / 0, {}, "tool_error f raised ZeroDivisionError: division by zero"),
        (lambda: next(iter(())), {}, "tool_error"),
        (lambda: exit(1), {}, "tool_error"),
        (lambda: object(), {}, "not_json The result of f is not JSON"),
        (lambda: float("nan"), {}, "not_json"),
        (lambda: b"raw", {}, "not_json"),
        (lambda: 1, {"stray": 1}, "invalid_input"),
    ],
)
async def test_a_faulty_function_fails_only_its_call(function, input, told):
    code("main", "return await tools.f(input).catch(error => `${error.code} ${error.message}`)", tools=["f"])
    async with open_runtime(".", tools=[tool(function, name="f")]) as runtime:
        assert (await runtime.run("main", input)).startswith(told)


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [lambda: 1]},
        {"tools": [tool(lambda *many: 1, name="f")]},
        {"tools": [tool(lambda: 1, name="files.read")]},
        {"tools": [tool(lambda: 1, name="f")] * 2},
        {"limits": {"cals": 1}},
        {"limits": {"concurrency": 0}},
        {"paths": "missing"},
    ],
)
async def test_bad_options_are_refused(options):
    assert (await failure_of(open_runtime(**options).__aenter__())).code == "usage"


@pytest.mark.parametrize(("read_only", "result", "calls"), [(False, "outcome_unknown", 1), (True, "done", 2)])
async def test_only_a_read_is_repeated_after_a_stop(read_only, result, calls):
    began, made = asyncio.Event(), []

    async def act():
        made.append(1)
        if not began.is_set():
            began.set()
            await asyncio.Future()
        return "done"

    code("main", "return await tools.act({}).catch(error => error.code)", tools=["act"])
    async with open_runtime(".", tools=[tool(act, read_only=read_only)]) as runtime:
        run = await runtime.start("main")
        await began.wait()
    assert (await failure_of(run.result())).code == "closed"
    async with open_runtime(".", tools=[tool(act, read_only=read_only)]) as runtime:
        assert (await (await runtime.resume(run.session)).result(), len(made)) == (result, calls)


async def test_events_are_whole_however_late_they_are_read():
    code("main", f"return ({ASK}).value", tools=["runtime.user.request"])
    async with open_runtime(".") as runtime:
        run = await runtime.start("main")
        assert (await failure_of(run.result())).code == "waiting"
        seen = []
        async for event in run.events():
            seen.append(event)
            if isinstance(event, events.Requested):
                assert (await failure_of(run.answer(event, "c"))).code == "usage"
                await run.answer(event, "b")
        assert await run.result() == "b"
        assert seen == [event async for event in run.events()]
    assert (type(seen[0]), seen[-1].value) == (events.RunStarted, "b")
    assert [event.seq for event in seen] == list(range(seen[0].seq, seen[-1].seq + 1))


async def test_a_run_that_nobody_follows_keeps_no_events():
    code("step", "return input")
    code("main", "for (let i = 0; i < 300; i++) await tools.step(i)", tools=["step"])

    def count():
        gc.collect()
        return sum(isinstance(one, events.Event) for one in gc.get_objects())

    before = count()
    async with open_runtime(".") as runtime:
        run = await runtime.start("main")
        await run.result()
        assert count() - before < 300


async def test_cancelling_and_a_session_in_use():
    code("main", "await context.sleep(1000)")
    async with open_runtime(".") as runtime, open_runtime(".") as other:
        run = await runtime.start("main", session="s")
        assert (await failure_of(other.resume("s"))).code == "owned"
        await run.cancel()
        assert (await failure_of(run.result())).code == "cancelled"


async def test_a_chat_streams_asks_fails_and_goes_on():
    code("work", "await context.sleep(0.2)")
    generator("main", port=PORTS, tools=["runtime.user.request", {"work": {"async": True}}])
    asking = {"calls": [{"name": "runtime.user.request", "input": {"prompt": "Name?"}}]}
    replies = [{"text": "Hello"}, asking, {"text": "Ada"}, {"error": "down"}, {"calls": [{"name": "work"}]}]
    async with open_runtime(".", replies={"main": [*replies, {"text": "Begun"}, {"text": "Done"}]}) as runtime:
        chat, pieces = await runtime.chat("main"), []
        assert (await chat.send("Hi", on_text=pieces.append)).text == "".join(pieces) == "Hello"
        turn = await chat.send("Ask me")
        assert (await chat.answer(turn.request, "Ada")).text == "Ada"
        assert (await failure_of(chat.send("Fail"))).message == "down"
        assert (await chat.send("Work")).output + (await chat.wait()).output == ["Begun", "Done"]


async def test_what_was_said_in_a_turn_that_failed_comes_with_the_next():
    code("main", "await context.emit(input); if (input === 'one') throw Error('down')", port={"output": True})
    async with open_runtime(".") as runtime:
        chat = await runtime.chat("main")
        assert "down" in (await failure_of(chat.send("one"))).message
        assert (await chat.send("two")).output[:2] == ["one", "two"]


async def test_a_chat_that_the_program_has_dropped_is_let_go(home):
    async with open_runtime(replies={"chat": [{"text": "Hello"}]}) as runtime:
        chat = await runtime.chat("chat", session="s")
        await chat.send("Hi")
        assert session_lock(home, "s").holder()
        del chat
        await until(lambda: not session_lock(home, "s").holder())


async def test_resuming_a_run_that_had_ended_gives_its_result():
    code("main", "return 7")
    async with open_runtime(".") as runtime:
        await runtime.run("main", session="s")
    async with open_runtime(".") as runtime:
        run = await runtime.resume("s")
        assert await run.result() == [event async for event in run.events()][-1].value == 7


async def test_a_chat_with_no_model_says_so():
    async with open_runtime() as runtime:
        assert (await failure_of(runtime.chat())).code == "no_model"


def test_a_chat_can_be_saved_as_a_case(cli):
    generator("main", port=PORTS, tools=["runtime.user.request"])
    asking = {"calls": [{"name": "runtime.user.request", "input": {"prompt": "Name?"}}]}

    async def talk():
        async with open_runtime(".", replies={"main": [{"text": "Hello"}, asking, {"text": "Ada"}]}) as runtime:
            chat = await runtime.chat("main", session="s")
            await chat.send("Hi")
            await chat.answer((await chat.send("Ask")).request, "Ada")

    asyncio.run(talk())
    assert cli("test", "--record", "s").code == 0
    assert "emits: [Hello, Ada]" in Path("main.test.yaml").read_text()
