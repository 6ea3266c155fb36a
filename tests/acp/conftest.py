"""An editor: the SDK's own client, on a real `berry acp` process."""

import asyncio
from contextlib import ExitStack

import acp
import pytest
from acp import schema

from tests.support.harness import PATIENCE_SECONDS, command_line
from tests.support.model_server import ModelServer


class Editor:
    def __init__(self, workspace):
        self.workspace = workspace
        self.session = ""
        self.updates = []
        self.requests = asyncio.Queue()
        """Each permission or form, with the future that answers it."""
        self._changed = asyncio.Event()

    async def start(self, *arguments, forms=False):
        pipe = asyncio.subprocess.PIPE
        self.process = await asyncio.create_subprocess_exec(
            *command_line("acp", *arguments), stdin=pipe, stdout=pipe, stderr=pipe
        )
        self.agent = acp.connect_to_agent(self, self.process.stdin, self.process.stdout, use_unstable_protocol=True)
        capabilities = schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}} if forms else {})
        self.hello = await self.agent.initialize(protocol_version=1, client_capabilities=capabilities)

    async def new(self, mcp_servers=()):
        opened = await self.agent.new_session(cwd=str(self.workspace), mcp_servers=list(mcp_servers))
        self.session = opened.session_id
        return opened

    async def load(self, session, mcp_servers=()):
        self.session = session
        return await self.agent.load_session(cwd=str(self.workspace), session_id=session, mcp_servers=list(mcp_servers))

    async def prompt(self, *blocks):
        blocks = [schema.TextContentBlock(text=one) if isinstance(one, str) else one for one in blocks]
        async with asyncio.timeout(PATIENCE_SECONDS):
            return (await self.agent.prompt(session_id=self.session, prompt=blocks)).stop_reason

    def begin(self, text):
        return asyncio.create_task(self.prompt(text))

    async def until(self, condition):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise AssertionError(f"It did not happen after {self.updates[-8:]}") from None

    async def request(self):
        return await asyncio.wait_for(self.requests.get(), PATIENCE_SECONDS)

    async def pick(self, name):
        request, answer = await self.request()
        option = next(one for one in request["options"] if one.name == name)
        answer.set_result({"outcome": {"outcome": "selected", "optionId": option.option_id}})
        return request

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    def messages(self):
        """The agent's messages, apart. In `text`, nothing divides two that a prompt or a tool call came between."""
        found = {}
        for update in self.of("agent_message_chunk"):
            found[update.message_id] = found.get(update.message_id, "") + update.content.text
        return [text.strip() for text in found.values()]

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self._changed.set()

    async def request_permission(self, **request):
        answer = asyncio.get_running_loop().create_future()
        self.requests.put_nowait((request, answer))
        return await answer

    create_elicitation = request_permission

    async def quit(self):
        await self.agent.close()
        self.process.stdin.close()
        _, errors = await asyncio.wait_for(self.process.communicate(), PATIENCE_SECONDS)
        return errors.decode()


@pytest.fixture
async def editors(home, workspace):
    """Starts an editor. Each must end quietly when its input closes."""
    started = []

    async def start(*arguments, **options):
        started.append(editor := Editor(workspace))
        await editor.start(*arguments, **options)
        return editor

    yield start
    assert [await editor.quit() for editor in started] == [""] * len(started)


@pytest.fixture
def model(home):
    """Serves these replies in turn. One that is a function is called when its turn comes."""
    with ExitStack() as servers:

        def serve(*replies):
            waiting = iter(replies)
            server = servers.enter_context(ModelServer(lambda _: one() if callable(one := next(waiting)) else one))
            server.configure(home, model="context = 100000")
            return server

        yield serve


@pytest.fixture
async def editor(editors, model):
    """Opens a session whose model gives these replies."""

    async def open_session(*replies, arguments=("--mode", "ask"), forms=False):
        server = model(*replies)
        opened = await editors(*arguments, forms=forms)
        opened.model = server
        await opened.new()
        return opened

    return open_session
