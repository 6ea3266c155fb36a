"""Codex and opencode each work as a background task of Berry's assistant, against models on loopback.

    npm install --prefix FOLDER @agentclientprotocol/codex-acp opencode-ai
    python -m tests.live.other_agents FOLDER/node_modules/.bin [codex] [opencode]

Node must be on PATH. Each agent runs in a scratch home, in a network namespace that has only loopback. It makes an
edit after asking, takes a follow-up, and goes on after Berry is killed. Then its changes are undone.
"""

import asyncio
import json
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.isolation import isolate
from berry_tui.base.home import Home
from berry_tui.protocol.commands import Answer, ListChanges, Send, Undo
from berry_tui.protocol.events import Ended
from berry_tui.protocol.review import Selection
from tests.support.hosts import stop_host
from tests.support.model_apis import last_said, messages_of
from tests.support.model_server import Call, ModelServer
from tests.support.windows import window

TASK, FOLLOW_UP = "Change Hello to Goodbye in greeting.txt", "Now change Goodbye to Farewell"


class Codex:
    name, api = "codex", "openai-responses"

    def declare(self, root, programs, url):
        (root / ".codex").mkdir()
        (root / ".codex/config.toml").write_text(
            'model = "mock"\nmodel_provider = "loopback"\n\n'
            f'[model_providers.loopback]\nname = "Loopback"\nbase_url = "{url}"\nwire_api = "responses"\n'
        )
        return f'codex = {{command = "{programs}/codex-acp", mode = "read-only"}}'

    def edit(self, file, old, new):
        patch = f"*** Begin Patch\n*** Update File: {file.name}\n@@\n-{old}\n+{new}\n*** End Patch"
        return Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})


class Opencode:
    name, api = "opencode", "openai-chat"

    def declare(self, root, programs, url):
        provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"mock": {}}}
        settings = {"model": "loopback/mock", "provider": {"loopback": provider}, "permission": {"edit": "ask"}}
        (root / ".config/opencode").mkdir(parents=True)
        (root / ".config/opencode/opencode.json").write_text(json.dumps(settings))
        os.environ.update(OPENCODE_DISABLE_MODELS_FETCH="1", npm_config_offline="true")
        return f'opencode = "{programs}/opencode acp"'

    def edit(self, file, old, new):
        return Call("edit", {"filePath": str(file), "oldString": old, "newString": new})


class Models:
    """What the assistant's model and the other agent's say."""

    def __init__(self, agent, file):
        self.agent, self.file = agent, file
        self.stalled, self.over = threading.Event(), threading.Event()
        self.last_conversation = ""

    def assistant(self, body):
        if messages_of(body)[-1]["role"] == "tool":
            return "It is working in the background."
        return {
            "delegate": Call(f"acp_{self.agent.name}", {"task": TASK, "name": "greeting"}),
            "follow up": Call("runtime_task_send", {"call": "greeting", "content": FOLLOW_UP}),
        }.get(last_said(body).splitlines()[-1], "It has reported.")

    def other(self, body):
        if not body.get("tools"):
            return "A title"
        messages = messages_of(body)
        self.last_conversation = "\n".join(one["content"] for one in messages if one["role"] == "user")
        if messages[-1]["role"] == "tool":
            return "I have changed the greeting."
        if "restarted" in messages[-1]["content"]:
            return self.agent.edit(self.file, "Goodbye", "Farewell")
        if FOLLOW_UP in messages[-1]["content"]:
            self.stalled.set()
            self.over.wait()
            return "Too late."
        return ["I will edit it.", self.agent.edit(self.file, "Hello", "Goodbye")]


async def allow_until(chat, done):
    """Answer each card with a yes, and give their questions."""
    asked = []
    while True:
        await asyncio.wait_for(chat.until(lambda: chat.state.requests or done()), 180)
        if not (card := next(iter(chat.state.requests.values()), None)):
            return asked
        print(f"  card: {card.prompt}\n    {card.detail!r}")
        asked.append(card.prompt)
        await chat.do(Answer, card.call, "once")
        await chat.wait(lambda card=card: card.call not in chat.state.requests)


async def drive(home, models):
    file, name = models.file, f"acp.{models.agent.name}"
    async with window(home, file.parent, agent="assistant", chat=True) as chat:

        def reports():
            return [one for one in chat.events if isinstance(one, Ended) and one.name == name and one.task]

        await chat.do(Send, "delegate")
        start, edit = await allow_until(chat, lambda: reports() and not chat.state.runs)
        print(f"  report: {reports()[0].error or reports()[0].value}")
        assert "under its own rules" in start and "edit greeting.txt" in edit
        assert reports()[0].value == "I have changed the greeting." and file.read_text() == "Goodbye\n"

        assert not any(one.unsure for one in (await chat.do(ListChanges)).files)

        await chat.do(Send, "follow up")
        await chat.wait(lambda: chat.state.requests)
        await allow_until(chat, lambda: True)
        assert await asyncio.to_thread(models.stalled.wait, 180)
        stop_host(home, signal.SIGKILL)
        await allow_until(chat, lambda: len(reports()) == 2 and not chat.state.runs)
        print(f"  report after kill -9: {reports()[1].error or reports()[1].value}")
        assert file.read_text() == "Farewell\n"
        assert models.last_conversation.count(TASK) == models.last_conversation.count(FOLLOW_UP) == 1

        assert [one.path for one in (await chat.do(ListChanges)).files] == [file.name]
        await chat.do(Undo, Selection(), True)
        assert file.read_text() == "Hello\n"


def check(agent, programs):
    with tempfile.TemporaryDirectory() as scratch:
        root, home, path = Path(scratch), Home.at(Path(scratch, "berry")), os.environ["PATH"]
        (root / "work").mkdir()
        models = Models(agent, root / "work/greeting.txt")
        models.file.write_text("Hello\n")
        os.environ.clear()
        os.environ.update(PATH=path, HOME=scratch, LANG="C.UTF-8", BERRY_HOME=str(home.data), BERRY_LOCAL_SERVERS="")
        with ModelServer(models.assistant) as ours, ModelServer(models.other, agent.api) as theirs:
            ours.configure(
                home, model="context = 100000", rest=f"[agents]\n{agent.declare(root, programs, theirs.url)}"
            )
            try:
                asyncio.run(drive(home, models))
            except BaseException:
                print(*(log.read_text()[-3000:] for log in home.folder("logs").iterdir()), sep="\n")
                raise
            finally:
                models.over.set()
                stop_host(home)


def main(programs, names):
    isolate(required=True)
    for agent in (Codex(), Opencode()):
        if agent.name in names or not names:
            print(agent.name)
            began = time.monotonic()
            check(agent, programs)
            print(f"  passed in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
