"""An editor as the /commands see it."""

from collections.abc import Callable, Sequence

from acp import schema

from berry_tui.acp.markdown import verbatim
from berry_tui.acp.updates import Updates
from berry_tui.front.table import available
from berry_tui.front.text_front_end import TextFrontEnd
from berry_tui.protocol.follower import Follower


class EditorCommands(TextFrontEnd):
    def __init__(self, follower: Follower, updates: Updates, key_prefix: str, catch_up: Callable[[], None]) -> None:
        """`catch_up` adds the updates for the frames that have come, so that a command's words follow them."""
        super().__init__(follower, typed=True, key_prefix=key_prefix)
        self._updates = updates
        self._catch_up = catch_up

    def announce(self) -> None:
        """Tell the editor what to put in its menu of commands."""
        offered = [
            schema.AvailableCommand.model_validate(
                {
                    "name": name[1:],
                    "description": one.description,
                    "input": {"hint": one.arguments} if one.arguments else None,
                }
            )
            for name, one in available(self).items()
        ]
        self._updates.add(schema.AvailableCommandsUpdate(available_commands=offered))

    def write(self, lines: Sequence[str]) -> None:
        self._catch_up()
        self._updates.say(verbatim("\n".join(lines)))

    def say(self, text: str) -> None:
        self._catch_up()
        self._updates.note(text)

    def draft(self, text: str) -> None:
        """The protocol has no way to fill the editor's input."""
        self._updates.say(f"Your message was this. Send it again as you want it:\n\n{verbatim(text)}")
