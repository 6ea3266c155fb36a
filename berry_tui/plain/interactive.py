"""Line mode in a terminal: a prompt that stays live under whatever is printed."""

import asyncio
import shutil
import sys
from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed
from berry_tui.base.text import count, one_line, printable
from berry_tui.front.shell_lines import Written
from berry_tui.front.table import available
from berry_tui.front.titles import terminal_title
from berry_tui.plain.lines import Lines
from berry_tui.plain.output import to_stdout
from berry_tui.plain.printer import Printer, untrusted_lines
from berry_tui.plain.prompt import LinePrompt
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Interrupt, Open
from berry_tui.protocol.events import Requested
from berry_tui.protocol.follower import Follower
from berry_tui.protocol.frames import AnyFrame, Link, Ready
from berry_tui.protocol.passwords import asks_password


class InteractiveChat:
    def __init__(self, client: Client) -> None:
        self._printer = Printer(self._say, self._say, history=True)
        self._printer.columns = lambda: shutil.get_terminal_size().columns
        self._follower = Follower(client, self._frame, self._entitle)
        self._lines = Lines(self._follower, self._say, typed=True)
        self._lines.own = {**self._lines.own, "/copy": self._copy}
        self._prompt = LinePrompt(self._prompt_text, sys.stdout, commands=list(available(self._lines)))
        self._lines.lend_terminal = self._prompt.keyboard.lent_between_prompts
        self._prompt.is_private = lambda: bool(self._answering and asks_password(self._answering.schema))
        self._prompt.on_change = self._aim
        self._answering: Requested | None = None
        self._offering: asyncio.Task[None] | None = None

    async def run(self, opening: Open) -> int:
        try:
            with self._prompt.holding_the_terminal(), suppress(EOFError):
                await self._follower.open(opening)
                self._say("Berry, in line mode. /help lists commands, ctrl+c interrupts, and ctrl+d quits.")
                await self._converse()
        finally:
            await self._follower.close()
        if self._follower.state.seq:
            to_stdout(
                f"Come back with: {self._follower.client.program} chat --plain --resume {self._follower.state.id}"
            )
        return 0

    def _entitle(self) -> None:
        self._prompt.entitle(terminal_title(self._follower.state))

    def _say(self, text: str) -> None:
        self._prompt.print_above(text)

    async def _converse(self) -> None:
        draft = Written()
        while True:
            try:
                line, draft = await self._read(draft), Written()
                await self._lines.handle(line.text, self._answering.call if self._answering else None, shell=line.shell)
                draft, self._lines.next_draft = Written(self._lines.next_draft), ""
            except KeyboardInterrupt:
                draft = self._prompt.written if self._follower.state.busy else Written()
                with suppress(Failure):
                    await self._follower.client.request(Interrupt(self._follower.state.id))
            except Failure as failure:
                self._say(printable(f"error: {aimed(failure.message)}"))
                draft = line

    async def _read(self, draft: Written) -> Written:
        if self._answering not in self._follower.state.requests.values():
            self._answering = None
        if not (self._prompt.keyboard.has_type_ahead() or draft.text):
            self._answering = self._oldest_request()
        return await self._prompt.read(draft)

    def _aim(self) -> None:
        """A line answers a request only if it was begun after that request appeared."""
        if self._prompt.is_live and self._prompt.is_empty:
            self._answering = self._oldest_request()
            self._prompt.redraw()

    def _oldest_request(self) -> Requested | None:
        return next(iter(self._follower.state.requests.values()), None)

    def _prompt_text(self) -> str:
        """With several requests open, the one that is answered is not the last on the screen."""
        if self._answering and len(self._follower.state.requests) > 1:
            return f"answer “{one_line(self._answering.prompt, 60)}” › "
        return "answer › " if self._answering else "› "

    def _copy(self, _: str) -> bool:
        if not (reply := printable(self._printer.last_reply)):
            raise Failure("usage", "There is no reply to copy yet.")
        self._prompt.copy(reply)
        self._lines.say(f"Copied {count(len(reply), 'character')}.")
        return True

    async def _offer_models(self) -> None:
        with suppress(Failure):  # The problem that led here has been printed.
            await self._lines.handle("/model", None)

    def _frame(self, frame: AnyFrame) -> None:
        self._printer.frame(frame)
        if isinstance(frame, Ready | Link) and frame.problem:
            self._say(printable(f"error: {aimed(frame.problem.message)}"))
            if frame.problem.code == "no_model":
                self._offering = asyncio.create_task(self._offer_models())
        elif isinstance(frame, Ready):
            self._say(one_line(f"· {frame.agent}{f' on {frame.model}' * bool(frame.model)}. {frame.why}", 500))
            if frame.untrusted:
                self._say(untrusted_lines(frame, "/trust yes"))
        self._aim()
