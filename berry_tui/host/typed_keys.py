"""Learning the keys that a person might type, before what they typed is stored."""

from contextlib import suppress
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.runtime.session import Session

_TYPED = commands.Send | commands.Start | commands.Shell | commands.Answer | commands.Press


async def learn_keys_for(session: Session, command: commands.SessionCommand[Any]) -> None:
    """It waits only for the first run of an `api_key_cmd`, which the model's reply would wait for anyway."""
    if not isinstance(command, _TYPED):
        return
    with suppress(Failure):  # Whatever needs the key, or the source, says what is wrong.
        session.mcp.learn_keys()
        if any(provider.api_key_cmd for provider in session.setup.config.providers.values()):
            entry = command.entry if isinstance(command, commands.Start) else session.agent.name
            if any(routine.model for routine in session.builds.current(entry).build.routines.values()):
                await session.setup.catalog.learn_key()
