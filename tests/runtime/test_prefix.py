"""On the wire, each request of a conversation starts with the one before it. Only a summary starts it anew."""

import json
import random
import threading
from itertools import count, pairwise

import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.events import Ended, Posted, Summarised
from tests.models.test_ollama import Ollama
from tests.support import small_model
from tests.support.harness import ManualClock
from tests.support.mcp_servers import HttpMock, write_servers
from tests.support.model_apis import is_summary, messages_of
from tests.support.model_server import APIS, Call, HttpError, ModelServer, Reasoning
from tests.support.repositories import commit

GRANTS = ("files.*", "process.*", "mcp.*")
WIDE = "context = 1000000"


def unmarked(value):
    """Claude's cache marks move along with the conversation, and are no part of what is cached."""
    if isinstance(value, dict):
        return {key: unmarked(one) for key, one in value.items() if key != "cache_control"}
    return [unmarked(one) for one in value] if isinstance(value, list) else value


def parts_of(body):
    """All that is not a message, as it was written, and then each message."""
    body = unmarked(body)
    messages = body.pop("input", None) or body.pop("messages")
    return [json.dumps(body), *map(json.dumps, messages)]


def check_extends(requests):
    for before, after in pairwise(requests):
        old, new = parts_of(before), parts_of(after)
        if not is_summary(before):
            assert new[: len(old)] == old


class OllamaServer(Ollama):
    """Ollama's own API, with the replies of a `respond`."""

    def __init__(self, respond, api):
        super().__init__()
        self.respond = respond
        self.pages["/v1/models"] = {"data": [{"id": "mock", "owned_by": "library"}]}

    def chat(self, body, native):
        self.requests.append(native)
        answer, lines = self.respond(body), []
        for piece in answer if isinstance(answer, list) else [answer]:
            match piece:
                case HttpError():
                    return piece.status, [{"error": piece.message}]
                case Call(name, arguments):
                    function = {"name": name, "arguments": arguments if isinstance(arguments, dict) else {}}
                    lines.append({"message": {"tool_calls": [{"function": function}]}})
                case _:
                    lines.append(
                        {"message": {"content": piece} if isinstance(piece, str) else {"thinking": piece.text}}
                    )
        return 200, [*lines, {"message": {}, "done": True, "done_reason": "stop"}]


class Chance:
    """A session with the assistant, in which the person, the model and the world each do things at random."""

    def __init__(self, berry, seed, api):
        self.berry, self.folder, self.random, self.numbers = berry, berry.workspace, random.Random(seed), count()
        self.server = berry._servers.enter_context((ModelServer if api in APIS else OllamaServer)(self.respond, api))
        self.server.configure(berry.home, model=WIDE)
        self.mcp = berry._servers.enter_context(HttpMock())
        self.script, self.worker_may_end = [], threading.Event()

    def respond(self, body):
        if self.is_workers(body):
            self.worker_may_end.wait(20)
            return "Surveyed."
        if is_summary(body):
            return "The gist."
        return self.script.pop(0) if self.script else [Reasoning("Hm."), f"Answer {next(self.numbers)}."]

    def is_workers(self, body):
        return "You are Berry" not in messages_of(body)[0]["content"]

    def put(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text} {next(self.numbers)}\n")

    async def talk(self, *replies):
        self.script += replies
        await self.berry.say(f"Request {next(self.numbers)}")

    async def work(self):
        calls = [
            Call("files_read", {"path": "a/x.txt"}),
            Call("files_read", {"path": "big.txt"}),
            Call("files_search", {"pattern": "x", "path": "b"}),
            Call("files_write", {"path": f"b/c/{next(self.numbers)}.txt", "content": "new"}),
            Call("process_run", {"command": "printf '\\033[1mbold'; ls a"}),
            Call("plan", {"steps": [{"step": "Look", "state": "doing"}]}),
            Call("remind", {}),
            Call("runtime_memory_write", {"text": f"Fact {next(self.numbers)}"}),
            Call("mcp_far_echo", {}),
            Call("no_such_tool", "{broken"),
        ]
        await self.talk(*(self.random.sample(calls, 2) for _ in range(2)))

    async def question(self):
        self.script.append(Call("runtime_user_request", {"prompt": "Sure?"}))
        await self.berry.send("Ask me")
        await self.berry.question("Sure?")
        await self.random.choice([self.restart, self.mode, self.rules, self.git])()
        await self.random.choice([lambda: self.berry.answer("yes"), lambda: self.berry.do(commands.Interrupt)])()
        await self.berry.turn_end()
        await self.talk()

    async def worker(self):
        ended = len(self.berry.events(Ended, task=True))
        self.worker_may_end.clear()
        await self.talk(Call("worker", {"task": "Survey"}))
        for step in self.random.sample([self.compact, self.work, self.restart, self.mode], 3):
            await step()
        self.worker_may_end.set()
        await self.berry.event(Ended, ended + 1, task=True)
        await self.berry.settle()

    async def compact(self):
        await self.talk()
        made = len(self.berry.events(Summarised))
        await self.berry.do(commands.Compact, "")
        await self.berry.event(Summarised, made + 1)
        await self.talk()

    async def plan(self):
        await self.berry.do(commands.StartPlanning)
        await self.berry.send("Plan it")
        await self.berry.question("Approve")
        await self.random.choice([self.restart, self.rules])()
        await self.berry.answer("yes")
        await self.berry.turn_end()

    async def outside(self):
        await self.berry.send({"build": "failed"}, source="ci")
        await self.berry.turn_end()

    async def added(self):
        (folder := self.folder.with_name(f"other{next(self.numbers)}")).mkdir()
        await self.berry.do(commands.AddFolder, str(folder))

    async def failure(self):
        await self.talk(HttpError(404, "Not now"))

    async def restart(self):
        await self.berry.restart()

    async def fork(self):
        await self.talk()
        await self.berry.open(await self.berry.do(commands.Fork), chat=True)

    async def mode(self):
        await self.berry.do(commands.SetMode, self.random.choice(["read-only", "ask", "accept-edits"]))

    async def midnight(self):
        self.berry.clock.advance(86_400)

    async def git(self):
        commit(self.folder, f"Change {next(self.numbers)}", {"tracked.txt": str(next(self.numbers))})

    async def rules(self):
        self.put(self.random.choice(["", "a/", "b/", "b/c/"]) + "AGENTS.md", "Rule")

    async def skill(self):
        name = self.random.choice("pq")
        self.put(f".agents/skills/{name}/SKILL.md", f"---\nname: {name}\ndescription: Does {next(self.numbers)}\n---\n")

    async def shell_line(self):
        ended = len(self.berry.events(Ended, name="shell"))
        await self.berry.do(commands.Shell, "echo typed", str(next(self.numbers)))
        await self.berry.event(Ended, ended + 1, name="shell")

    async def deny(self):
        self.server.configure(self.berry.home, model=WIDE, rest='[permissions]\ndeny = ["web.fetch"]')

    async def lose_server(self):
        write_servers(self.berry.home.settings / "mcp.json")


STEPS = (
    *("question", "worker", "compact", "plan", "failure", "outside", "shell_line", "restart", "fork"),
    *("mode", "added", "midnight", "git", "rules", "skill", "deny", "lose_server"),
)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("api", [*APIS, "ollama"])
async def test_nothing_but_a_summary_changes_what_was_sent(berry, home, workspace, api, seed):
    berry.clock, session = ManualClock(), Chance(berry, f"{api}{seed}", api)
    commit(workspace, "First", {"a/x.txt": "x\n", "b/c/x.txt": "x\n", "big.txt": "a long line of text\n" * 4000})
    write_servers(home.settings / "mcp.json", far=session.mcp.entry)
    await berry.chat("assistant", grants=GRANTS, mode="ask")
    await session.talk()
    for step in session.random.sample(STEPS, len(STEPS)):
        await getattr(session, step)()
        if session.random.random() < 0.5:
            await session.work()
    await session.talk()

    requests = [body for body in session.server.requests if not session.is_workers(body)]
    for body in requests:
        body.pop("prompt_cache_key", None)  # It is the session's id, and a fork has its own.
    check_extends(requests)
    assert sum(map(is_summary, requests)) == len(berry.events(Summarised)) > 0


@pytest.mark.parametrize("api", [*APIS, "ollama"])
async def test_a_full_window_is_summarised_by_a_request_that_extends_the_last(berry, home, workspace, api):
    session = Chance(berry, 0, api)
    session.server.configure(home, model="context = 12000")
    await berry.chat("assistant")
    while len(berry.events(Summarised)) < 2:
        session.put("notes.txt", "word " * 300)
        await session.talk(Call("files_read", {"path": "notes.txt"}), "said " * 300)

    check_extends(session.server.requests)
    assert sum(map(is_summary, session.server.requests)) == 2
    asked = [posted.content for posted in berry.events(Posted)]
    assert all(request in json.dumps(session.server.requests[-1]) for request in asked)


async def test_a_workers_follow_up_extends_its_conversation(berry, workspace):
    session = Chance(berry, 0, APIS[0])
    session.worker_may_end.set()
    await berry.chat("assistant")
    await session.talk(Call("worker", {"task": "Survey", "name": "scout"}))
    await berry.settle()
    session.put("AGENTS.md", "Rule")
    await berry.restart()
    await session.talk(Call("runtime_task_send", {"call": "scout", "content": "And the rest?"}))
    await berry.settle()

    first, second = filter(session.is_workers, session.server.requests)
    check_extends([first, second])


async def test_a_small_model_is_sent_text_that_only_grows(berry, home, workspace):
    """Its tools are in its instructions, and its grammar is no part of what a server caches."""
    berry.clock, session = ManualClock(), Chance(berry, 0, APIS[0])
    session.server.respond = lambda body: session.script.pop() if session.script else small_model.says("Done.")
    small_model.report_size(session.server).configure(home, model=WIDE)
    commit(workspace, "First", {"a/x.txt": "x\n", "a/AGENTS.md": "Rule"})
    await berry.chat("assistant")
    for step in ("git", "rules", "mode", "restart", "midnight", "skill", "compact"):
        await session.talk(small_model.calls("files_read", path="a/x.txt"))
        await getattr(session, step)()

    assert all("answer" in small_model.choices(body) for body in session.server.requests)
    assert sum(map(is_summary, session.server.requests)) == 1
    check_extends([{"messages": body["messages"]} for body in session.server.requests])
