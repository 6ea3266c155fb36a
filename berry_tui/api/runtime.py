"""Opening a runtime, and starting work in it."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, get_args
from weakref import WeakSet

from msgspec import structs

from berry_tui.api.attachment import CLOSED, Attachment
from berry_tui.api.functions import Function, host_tool, plain, tool
from berry_tui.api.handles import Chat, Run
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.base.values import Json
from berry_tui.host.host import Host
from berry_tui.models.scripted import ReplyScript
from berry_tui.protocol import commands
from berry_tui.protocol.values import Mode, Settings
from berry_tui.runtime.builtin.registry import ALL_TOOLS

TOOL_THREADS = 64
_NO_INPUT: Any = {}


class Runtime:
    """Any number of runs and chats may go on at once, each in a session of its own."""

    def __init__(self, host: Host, opening: commands.Open, replies: Json) -> None:
        self._host = host
        self._opening = opening
        self._replies = replies
        self._attachments: WeakSet[Attachment] = WeakSet()
        self._closed = False

    async def run(self, entry: str | Path, input: object = _NO_INPUT, *, session: str = "") -> Json:
        """The result of a routine, by its name or its file. Raises `Failure`."""
        return await (await self.start(entry, input, session=session)).result()

    async def start(self, entry: str | Path, input: object = _NO_INPUT, *, session: str = "") -> Run:
        """`session` names the session, and creates it if it is new."""
        command = commands.Start("", _entry(entry), plain(input, "The input"))
        return await self._see_to(command, session=session, create=True)

    async def resume(self, session: str) -> Run:
        """Go on with a session's run that was interrupted or is waiting."""
        return await self._see_to(commands.Resume("", self._opening.settings.limits), session=session)

    async def chat(self, agent: str | Path = "", *, session: str = "") -> Chat:
        """A conversation, new or stored, with this agent or else the default one."""
        settings = structs.replace(self._opening.settings, agent=_entry(agent))
        attachment = await self._attach(settings=settings, session=session, create=True, chat=True)
        chat, agent_of_session = Chat(attachment), attachment.live.agent
        try:
            await attachment.until(lambda: agent_of_session.ready and not agent_of_session.ready.problem)
        except BaseException:
            attachment.leave()
            raise
        return chat

    async def _see_to(self, command: commands.Start | commands.Resume, **opening: Any) -> Run:
        attachment = await self._attach(**opening)
        run = Run(attachment)
        command.session = run.session
        try:
            await run._begin(command)
        except BaseException:
            attachment.leave()
            raise
        return run

    async def _attach(self, **opening: Any) -> Attachment:
        if self._closed:
            raise Failure.of(CLOSED)
        attachment = Attachment(self._host)
        self._attachments.add(attachment)
        try:
            await attachment.open(structs.replace(self._opening, **opening))
        except BaseException:
            attachment.leave()
            raise
        if self._replies is not None and not attachment.live.setup.script:
            attachment.live.setup.use_script(ReplyScript(self._replies, "replies"))
        return attachment

    async def _close(self) -> None:
        self._closed = True
        for attachment in self._attachments:
            attachment.close()
        await self._host.close()


@asynccontextmanager
async def open_runtime(
    paths: Iterable[str | Path] | str | Path = (),
    *,
    home: str | Path | None = None,
    folder: str | Path = ".",
    model: str = "",
    grants: Iterable[str] = (),
    limits: Mapping[str, float] | None = None,
    replies: Mapping[str, Any] | str | Path | None = None,
    tools: Iterable[Callable[..., Any] | Function] = (),
    attended: bool = False,
    mode: Mode | None = None,
) -> AsyncIterator[Runtime]:
    """The options are those of `berry run`. When `attended`, a tool that lacks a grant asks instead of failing.

    Leaving the block stops all work. Unfinished runs stay in the journal, to be resumed.
    """
    if mode and mode not in get_args(Mode):
        raise Failure("usage", f"There is no mode {mode!r}. Use one of: {', '.join(get_args(Mode))}.")
    settings = Settings(
        _folder(folder),
        paths=tuple(map(_folder, [paths] if isinstance(paths, str | Path) else paths)),
        model=model,
        grants=(grants,) if isinstance(grants, str) else tuple(grants),
        limits=_limits(limits or {}),
        replies=str(Path(replies).absolute()) if isinstance(replies, str | Path) else "",
        mode=mode or "",
    )
    script = plain(dict(replies), "The replies") if isinstance(replies, Mapping) else None
    threads = ThreadPoolExecutor(TOOL_THREADS, "berry-tool")
    known = dict(ALL_TOOLS)
    for given in tools:
        function = given if isinstance(given, Function) else tool(given)
        made = host_tool(function, threads)
        if known.setdefault(made.name, made) is not made:
            raise Failure("usage", f"Two tools are named {made.name}. Rename one with tool(function, name=…).")
    host = await Host.open(Home.at(home) if home else Home.find(), tools=known)
    runtime = Runtime(host, commands.Open(settings, chat=False, attended=attended), script)
    try:
        yield runtime
    finally:
        await runtime._close()
        # A thread cannot be stopped, so a function that is still running is waited for.
        await asyncio.to_thread(threads.shutdown, cancel_futures=True)


def _entry(entry: str | Path) -> str:
    return str(Path(entry).absolute()) if str(entry).endswith(".md") else str(entry)


def _folder(given: str | Path) -> str:
    path = Path(given).expanduser().resolve()
    if not path.is_dir():
        raise Failure("usage", f"{given} is not a folder. Check the path.")
    return str(path)


def _limits(limits: Mapping[str, float]) -> dict[str, float]:
    for name, limit in limits.items():
        if name not in DEFAULT_LIMITS:
            raise Failure("usage", f"There is no limit {name!r}. Use {', '.join(DEFAULT_LIMITS)}.")
        least = 1 if name == "concurrency" else 0
        if not isinstance(limit, int | float) or not least <= limit < math.inf:
            raise Failure("usage", f"The limit {name} cannot be {limit!r}. Give a number of {least} or more.")
    return dict(limits)
