"""The requests that an editor makes. The SDK reads and checks them, and finds each method here by its name."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema
from msgspec.structs import replace

from berry_tui import __version__
from berry_tui.acp.asking import EditorLink
from berry_tui.acp.mcp_servers import McpServer, as_entries
from berry_tui.acp.prompts import Block, message_of
from berry_tui.acp.session import EditorSession
from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable, well_formed
from berry_tui.front.settings import MODES
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import ListSessions, Open

LISTED_SESSIONS = 100
_INVALID_PARAMS, _INTERNAL_ERROR, _NOT_FOUND = -32602, -32603, -32002
_ERROR_CODES = {"usage": _INVALID_PARAMS, "no_session": _NOT_FOUND}


@contextmanager
def _as_request_errors() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        code = _ERROR_CODES.get(failure.code, _INTERNAL_ERROR)
        raise RequestError(code, printable(failure.message), {"code": failure.code}) from failure


class EditorServer:
    def __init__(self, connect: Callable[[], Client], opening: Open) -> None:
        """`opening` holds the settings for every session, but for its folder."""
        self._connect = connect
        self._opening = opening
        self._sessions: dict[str, EditorSession] = {}

    async def serve(self) -> None:
        """Until the editor closes our input."""
        try:
            await acp.run_agent(cast(acp.Agent, self))
        except (RecursionError, ValueError) as error:
            # The SDK answers other bad lines itself, and ends the connection at these.
            message = f"The editor sent JSON that cannot be read: {error}. Restart the agent; its sessions are kept."
            raise Failure("usage", message) from error
        finally:
            for session in self._sessions.values():
                await session.close()

    def on_connect(self, connection: acp.Client) -> None:
        self._editor = EditorLink(connection, has_forms=False)

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        elicitation = client_capabilities.elicitation if client_capabilities else None
        self._editor = self._editor._replace(has_forms=bool(elicitation and elicitation.form))
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="berry", title="Berry", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
                ),
            ),
        )

    async def new_session(self, cwd: str, mcp_servers: list[McpServer], **_: Any) -> schema.NewSessionResponse:
        with _as_request_errors():
            session = await self._open("", cwd, mcp_servers)
        return schema.NewSessionResponse(session_id=session.id, modes=_modes(session))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[McpServer], **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_request_errors():
            if not session_id:
                raise Failure("usage", "sessionId is empty. Give one from session/list.")
            await self.close_session(session_id)
            session = await self._open(well_formed(session_id), cwd, mcp_servers)
        return schema.LoadSessionResponse(modes=_modes(session))

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        if session := self._sessions.pop(session_id, None):
            await session.close()
        return schema.CloseSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_request_errors():
            if cursor and not (cursor.isdecimal() and len(cursor) < 10):
                raise Failure("usage", "That cursor is not one of Berry's. Give the nextCursor of the last page.")
            start = int(cursor or 0)
            end = start + LISTED_SESSIONS
            found = await self._connect().request_once(ListSessions(_folder(cwd) if cwd else "", end + 1))
        sessions = [
            schema.SessionInfo(
                session_id=one.id,
                cwd=one.folder,
                title=one.title,
                updated_at=datetime.fromtimestamp(one.updated, UTC).isoformat(),
            )
            for one in found[start:end]
        ]
        return schema.ListSessionsResponse(sessions=sessions, next_cursor=str(end) if found[end:] else None)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _as_request_errors():
            return schema.PromptResponse(stop_reason=await self._session(session_id).prompt(message_of(prompt)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        with _as_request_errors():
            if mode_id not in MODES:
                raise Failure("usage", f"There is no mode {one_line(mode_id)!r}. Use one of: {', '.join(MODES)}.")
            await self._session(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    def _session(self, session_id: str) -> EditorSession:
        if session_id not in self._sessions:
            raise Failure("no_session", f"Session {one_line(session_id)!r} is not open here. Load it first.")
        return self._sessions[session_id]

    async def _open(self, session_id: str, cwd: str, mcp_servers: list[McpServer]) -> EditorSession:
        settings = replace(self._opening.settings, folder=_folder(cwd))
        opening = replace(self._opening, settings=settings, session=session_id, attended=True)
        session = EditorSession(self._editor, self._connect())
        try:
            await session.open(replace(opening, servers=as_entries(mcp_servers)))
        except BaseException:
            await session.close()
            raise
        self._sessions[session.id] = session
        # The answer is sent when this task ends, and an editor drops updates for a session it has not heard of.
        cast("asyncio.Task[Any]", asyncio.current_task()).add_done_callback(lambda _: session.start())
        return session


def _folder(cwd: str) -> str:
    try:
        path = Path(cwd.encode().decode())
        if path.is_absolute() and path.is_dir():
            return str(path.resolve())
    except (OSError, ValueError):
        pass
    raise Failure("usage", f"cwd must be the absolute path of a folder, and {one_line(cwd)!r} is not.")


def _modes(session: EditorSession) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(id=mode, name=mode.replace("-", " ").capitalize(), description=what)
        for mode, what in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=session.mode, available_modes=modes)
