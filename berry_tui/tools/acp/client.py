"""One running agent, and one session of it. This loads the ACP package, which takes half a second."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol, TypeVar, cast

import acp
from acp import schema
from pydantic import ValidationError

from berry_tui import __version__
from berry_tui.base.config import AgentSettings
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import as_text
from berry_tui.tools.acp.actions import Action
from berry_tui.tools.acp.declared import AGENT_ERROR, command_of, variables_of
from berry_tui.tools.guarded.error_log import ErrorLog
from berry_tui.tools.guarded.program import LEAVING_SECONDS, Guarded, guarded
from berry_tui.tools.scope import Scope

START_SECONDS = 120
"""For each request before the prompt. `npx` may have to download the agent first."""
CANCEL_SECONDS = 2
MOST_CHARACTERS = 1_000_000
"""Of one message of the agent's."""

_SIGN_IN_NEEDED = -32000

Value = TypeVar("Value")

# The package logs a traceback for each message that it does not know, and `berry run` would print those.
logging.getLogger("acp").setLevel(logging.CRITICAL + 1)


class Listener(Protocol):
    def said(self, text: str, message: str | None) -> None:
        """More of a message. Some agents give each message an id."""

    def thought(self, text: str) -> None: ...

    def acted(self, action: Action) -> None:
        """An action has begun, changed or ended."""

    async def allows(self, action: Action, *, lasting: bool) -> bool:
        """`lasting` says that the agent takes a yes only for good."""


class OtherAgent:
    def __init__(self, name: str, settings: AgentSettings, scope: Scope, program: Guarded, log: ErrorLog) -> None:
        self.program = program
        self.session = ""
        self.can_load = False
        """Whether a later process of it can go on with the session."""
        self._name, self._settings, self._folder, self._log = name, settings, str(scope.folder), log
        self._replays = False
        self._sign_ins: list[str] = []
        self._listener: Listener | None = None
        self._actions: dict[str, Action] = {}
        self._replayed: list[str] = []
        """For each update outside a turn that is part of the conversation: the text if it is the user's, or ""."""
        self._turn: asyncio.Task[schema.PromptResponse] | None = None
        process = program.process
        self._connection = acp.connect_to_agent(cast(acp.Client, _Client(self)), process.stdin, process.stdout)

    async def initialize(self) -> None:
        berry = schema.Implementation(name="berry", title="Berry", version=__version__)
        found = await self._ask(self._connection.initialize(acp.PROTOCOL_VERSION, client_info=berry), "start")
        if found.protocol_version != acp.PROTOCOL_VERSION:
            versions = f"version {found.protocol_version} of ACP, and Berry speaks {acp.PROTOCOL_VERSION}"
            raise Failure(AGENT_ERROR, f"{self._name} speaks {versions}. Install another release of it.")
        can = found.agent_capabilities or schema.AgentCapabilities()
        self._replays = bool(can.load_session)
        self.can_load = self._replays or bool(can.session_capabilities and can.session_capabilities.resume)
        self._sign_ins = [method.id for method in found.auth_methods or ()]
        if self._settings.auth:
            await self._ask(self._connection.authenticate(self._settings.auth), f"sign in with {self._settings.auth}")

    async def begin(self) -> None:
        opened = await self._ask(self._connection.new_session(self._folder), "start a session")
        await self._use(opened.session_id)

    async def load(self, session: str) -> None:
        if not self.can_load:
            raise Failure(AGENT_ERROR, f"{self._name} cannot load an earlier session.")
        way = self._connection.load_session if self._replays else self._connection.resume_session
        await self._ask(way(cwd=self._folder, session_id=session, mcp_servers=[]), "load its session")
        await self._use(session)

    def has_heard(self, text: str) -> bool:
        """Whether the loaded session holds this prompt, as far as its replay shows."""
        told = "".join("".join(self._replayed).split())
        return "".join(text.split())[:100] in told if told else bool(self._replayed) or not self._replays

    async def _use(self, session: str) -> None:
        self.session = session
        if mode := self._settings.mode:
            await self._ask(self._connection.set_session_mode(session, mode), f"take the mode {mode}")

    async def prompt(self, text: str, listener: Listener) -> str:
        """One turn. Gives the reason for its end."""
        self._listener, self._actions = listener, {}
        self._turn = asyncio.create_task(
            self._connection.prompt(self.session, [schema.TextContentBlock(type="text", text=text)])
        )
        try:
            # Shielded, so that `leave` can cancel the turn in the protocol's own way.
            return (await self._ask(asyncio.shield(self._turn), "finish its turn", None)).stop_reason
        finally:
            self._listener = None

    async def cancel(self) -> None:
        with suppress(OSError):  # It has ended, which its turn reports.
            await self._connection.cancel(self.session)

    async def leave(self) -> None:
        """Give a turn that is going on the time to stop and be stored."""
        self._log.stopping = True
        with suppress(OSError, acp.RequestError, ValidationError):
            async with asyncio.timeout(CANCEL_SECONDS):
                if self._turn and not self._turn.done():
                    await self.cancel()
                    await self._turn
        with suppress(OSError):
            await asyncio.wait_for(self._connection.close(), CANCEL_SECONDS)

    async def _ask(self, request: Awaitable[Value], what: str, seconds: float | None = START_SECONDS) -> Value:
        try:
            return await asyncio.wait_for(request, seconds)
        except TimeoutError:
            why = f"it gave no answer in {seconds} seconds. Check that its command starts it as an ACP agent."
        except OSError:
            await asyncio.wait([self.program.logging], timeout=LEAVING_SECONDS)
            why = "its program has ended."
        except ValidationError:
            why = "its answer is not one that ACP has."
        except acp.RequestError as error:
            why = f"{one_line(well_formed(str(error)), 500)} {one_line(as_text(error.data or ''), 1000)}".strip()
            why = f"{why.removesuffix('.')}."
            if error.code == _SIGN_IN_NEEDED:
                ways = f", or set agents.{self._name}.auth to one of {', '.join(self._sign_ins)}"
                why += f" Sign in with its own program, in a terminal{ways * bool(self._sign_ins)}."
                raise Failure("sign_in", f"{self._name} did not {what}: {why}") from None
        raise Failure(AGENT_ERROR, f"{self._name} did not {what}: {why} {self._log.last_words()}".strip())

    def hear(self, session: str, update: Any) -> None:
        kind, content = update.session_update, getattr(update, "content", None)
        text = well_formed(content.text) if isinstance(content, schema.TextContentBlock) else ""
        if not (listener := self._listener):
            if kind.endswith("_chunk") or kind == "tool_call":
                self._replayed.append(text * (kind == "user_message_chunk"))
        elif kind in ("tool_call", "tool_call_update"):
            listener.acted(self._action(update))
        elif kind == "agent_message_chunk" and session == self.session:
            listener.said(text, update.message_id)
        elif kind == "agent_thought_chunk":
            listener.thought(text)
        elif kind == "plan":
            steps = (one.content for one in update.entries if one.status == "in_progress")
            listener.thought("".join(f"\n{well_formed(step)}\n" for step in steps))

    async def decide(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str | None:
        """The option to choose. Berry remembers a lasting answer itself, so the agent is told only of this once."""
        if not (listener := self._listener):
            return None
        ids = {option.kind: option.option_id for option in reversed(options)}
        yes = ids.get("allow_once", ids.get("allow_always"))
        if yes is not None and await listener.allows(self._action(call), lasting="allow_once" not in ids):
            return yes
        return ids.get("reject_once")

    def _action(self, news: schema.ToolCallUpdate) -> Action:
        action = self._actions.setdefault(news.tool_call_id, Action())
        action.update(news)
        return action


class _Client:
    """What the agent can call. It has no files or terminals from Berry, and so uses its own."""

    def __init__(self, agent: OtherAgent) -> None:
        self._agent = agent

    async def session_update(self, session_id: str, update: object, **more: object) -> None:
        self._agent.hear(session_id, update)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **more: object
    ) -> schema.RequestPermissionResponse:
        if (option := await self._agent.decide(tool_call, options)) is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=option))


@asynccontextmanager
async def running(name: str, settings: AgentSettings, scope: Scope, home: Home) -> AsyncIterator[OtherAgent]:
    """The agent's program, and all that it starts, run only during the block."""
    log = ErrorLog(home.folder("logs") / f"acp-{name}.log")
    command, variables = command_of(name, settings, scope), variables_of(settings, scope)
    async with guarded(command, scope.folder, variables, home, log) as program:
        agent = OtherAgent(name, settings, scope, program, log)
        try:
            await agent.initialize()
            yield agent
        finally:
            await agent.leave()
