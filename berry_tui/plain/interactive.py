"""Line mode in a terminal: a prompt that stays live under whatever is printed."""

import asyncio
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.patch_stdout import patch_stdout

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, printable, well_formed
from berry_tui.plain.lines import Lines
from berry_tui.plain.output import to_stdout
from berry_tui.plain.printer import Printer, untrusted_lines
from berry_tui.plain.type_ahead import has_type_ahead
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Interrupt, Open
from berry_tui.protocol.events import Requested
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Link, Ready


class InteractiveChat:
    def __init__(self, client: Client) -> None:
        self._printer = Printer(to_stdout, to_stdout, history=True)
        self._follower = Follower(client, self._frame)
        self._lines = Lines(self._follower, to_stdout, shell=True)
        self._prompt: PromptSession[str] = PromptSession(
            self._prompt_text,
            history=InMemoryHistory(),
            completer=WordCompleter([*self._lines.commands, "/quit"], sentence=True),
            complete_while_typing=False,
            enable_open_in_editor=True,
        )
        self._prompt.default_buffer.on_text_changed += self._aim
        self._answering: Requested | None = None
        self._offering: asyncio.Task[None] | None = None

    async def run(self, opening: Open) -> int:
        try:
            with patch_stdout():
                await self._follower.open(opening)
                to_stdout("Berry, in line mode. /help lists commands, ctrl+c interrupts, and ctrl+d quits.")
                with suppress(EOFError):
                    await self._converse()
        finally:
            await self._follower.close()
        if self._follower.state.seq:
            to_stdout(f"Come back with: berry chat --plain --resume {self._follower.state.id}")
        return 0

    async def _converse(self) -> None:
        draft = ""
        while True:
            try:
                line, draft = await self._read(draft), ""
                if line.strip() == "/quit":
                    return
                await self._lines.handle(line, self._answering.call if self._answering else None)
            except KeyboardInterrupt:
                draft = self._prompt.default_buffer.text if self._follower.state.busy else ""
                with suppress(Failure):
                    await self._follower.client.request(Interrupt(self._follower.state.id))
            except Failure as failure:
                to_stdout(printable(f"error: {failure.message}"))
                draft = line

    async def _read(self, draft: str) -> str:
        if self._answering not in self._follower.state.requests.values():
            self._answering = None
        if not (draft or has_type_ahead(self._prompt.input)):
            self._answering = self._oldest_request()
        return well_formed(await self._prompt.prompt_async(default=draft))

    def _aim(self, _: Buffer | None = None) -> None:
        """A line answers a request only if it was begun after that request appeared."""
        if self._prompt.app.is_running and not self._prompt.default_buffer.text:
            self._answering = self._oldest_request()
            self._prompt.app.invalidate()

    def _oldest_request(self) -> Requested | None:
        return next(iter(self._follower.state.requests.values()), None)

    def _prompt_text(self) -> str:
        """With several requests open, the one that is answered is not the last on the screen."""
        if self._answering and len(self._follower.state.requests) > 1:
            return f"answer “{one_line(self._answering.prompt, 60)}” › "
        return "answer › " if self._answering else "› "

    async def _offer_models(self) -> None:
        with suppress(Failure):  # The problem that led here has been printed.
            await self._lines.handle("/model", None)

    def _frame(self, frame: AnyFrame) -> None:
        self._printer.frame(frame)
        if isinstance(frame, Ready | Link) and frame.problem:
            to_stdout(printable(f"error: {frame.problem.message}"))
            if frame.problem.code == "no_model":
                self._offering = asyncio.create_task(self._offer_models())
        elif isinstance(frame, Ready):
            to_stdout(one_line(f"· {frame.agent}{f' on {frame.model}' * bool(frame.model)}. {frame.why}", 500))
            if frame.untrusted:
                to_stdout(untrusted_lines(frame, "/trust yes"))
        self._aim()
