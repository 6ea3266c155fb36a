"""What a line means where all is text, as in line mode and editors: a message, an answer, a choice or a /command."""

import re
from abc import abstractmethod
from collections.abc import Sequence

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.front import table
from berry_tui.front.front_end import Choices, FrontEnd, Option
from berry_tui.front.work import reply
from berry_tui.protocol import commands
from berry_tui.protocol.follower import Follower

_COMMAND = re.compile(r"/\w[\w.:-]*(?!\S)")


class TextFrontEnd(FrontEnd):
    def __init__(self, follower: Follower, *, typed: bool, key_prefix: str = "") -> None:
        super().__init__(follower, typed=typed, key_prefix=key_prefix)
        self._offered: dict[str, str] = {}
        """By number, the command lines of the list that was just shown."""

    @abstractmethod
    def write(self, lines: Sequence[str]) -> None:
        """Add lines that are printable to what the person reads."""

    def show(self, title: str, lines: Sequence[str]) -> None:
        self.write(lines)

    async def offer(self, choices: Choices) -> None:
        options = await choices.load(self)
        lines = [_row(option) for option in options]
        # While a request is open, a number answers that.
        if lines and self.typed and not self.follower.state.requests:
            self._offered = {str(number): option.value for number, option in enumerate(options, 1)}
            numbered = (f"{number}. {line}" for number, line in enumerate(lines, 1))
            lines = [choices.title, *numbered, "Send a number to choose."]
        self.write(lines or [choices.empty])

    async def confirm(self, title: str, lines: Sequence[str], options: Sequence[Option]) -> None:
        self.write([f"  {line}" for line in lines])
        await super().confirm(title, (), options)

    async def handle(self, line: str, answering: str | None, *, shell: bool = False) -> None:
        """`answering` is the request that a line which is no command answers. A `shell` line is run."""
        offered, self._offered = self._offered, {}
        if not answering:
            line = offered.get(line.strip(), line)
        name, rest = table.split_line(line) if _COMMAND.match(line) else ("", "")
        if name in table.COMMANDS:
            await self._run(name, rest)
        elif shell and line[1:].strip():
            await self.request(commands.Shell(self.session, line[1:].strip(), self.new_key()))
        elif answering and name not in table.ALIASES:
            await reply(self, answering, line)
        elif name and (content := await self._snippet(name[1:], rest)) is not None:
            await self.send(content)
        elif name in table.ALIASES:
            await self._run(table.ALIASES[name], rest)
        elif line.strip():
            await self.send(line)

    async def _run(self, name: str, argument: str) -> None:
        if command := table.begin(self, name, argument):
            await table.finish(self, command, argument)

    async def _snippet(self, name: str, text: str) -> Json:
        try:
            return await self.request(commands.ExpandSnippet(self.session, name, text))
        except Failure as failure:
            if failure.code != "no_snippet":
                raise
            return None


def _row(option: Option) -> str:
    """It starts with the command that chooses it, so that outside text never stands at the margin."""
    label = "" if option.value.endswith(f" {option.label}") else option.label
    parts = (option.value, label, option.description, option.note and f"({option.note})")
    return "  ".join(one_line(part) for part in parts if part.strip())
