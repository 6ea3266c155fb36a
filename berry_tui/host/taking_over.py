"""What opening a session changes in it."""

from msgspec.structs import asdict, replace

from berry_tui.host.checking import only_the_person
from berry_tui.host.watching import Peer
from berry_tui.protocol import commands
from berry_tui.runtime.session import Session


def take_over_session(session: Session, peer: Peer, command: commands.Open) -> None:
    """Give a session the settings and the environment of whoever opens it. A reconnection changes neither."""
    given, own = command.settings, session.state.settings
    if session.state.seq and command.again:
        return
    if session.state.seq and not peer.is_person:
        asked = replace(given, folder="", grants=tuple(rule for rule in given.grants if rule not in own.grants))
        if any(value and value != getattr(own, name) for name, value in asdict(asked).items()):
            raise only_the_person()
        return
    if command.usual_mode and not (session.state.seq or given.mode or own.mode):
        given = replace(given, mode=session.setup.usual_mode)
    session.setup.configure(given)
    session.setup.open_with(peer.environment)
    session.setup.sandboxing.look(session.setup.scope())
    session.delays.try_now()
