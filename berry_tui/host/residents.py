"""Starting a resident under a name, and carrying messages between sessions."""

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.host.ownership import Owned
from berry_tui.host.watching import Peer
from berry_tui.protocol.commands import Deliver, StartResident
from berry_tui.protocol.events import Posted, Titled
from berry_tui.runtime.contracts import as_input, check_input
from berry_tui.runtime.preparing import prepare


async def start_resident(owned: Owned, peer: Peer, command: StartResident) -> str:
    """Nothing is stored unless the agent can run. With no first message, nothing runs until one comes."""
    name, text = command.name, command.text
    session = await owned.hold(name, create=True)
    try:
        if command.job and session.state.seq:
            return ""
        _check_free(name, session.state.seq)
        session.setup.configure(command.settings)
        session.setup.open_with(peer.environment)
        session.setup.refresh()
        linked = session.builds.current(session.agent.name)
        await prepare(linked, session.setup, session.mcp)
        if text is not None:
            check_input(linked.entry, as_input(linked.entry, text))
        why_it_asks, setup = "", session.setup
        if command.settings.mode == "auto" and not command.job:  # Now, since whoever starts it is about to leave.
            why_it_asks = await setup.sandboxing.settle(setup.scope(), untrusted=setup.is_untrusted(linked.entry))
        _check_free(name, session.state.seq)
        if not command.job:
            session.journal.record(Titled(name), synced=True)
        if text is not None:
            session.agent.post(Posted(text, "user"))
        await session.journal.flush()
        return why_it_asks
    finally:
        owned.let_go(session)


def _check_free(name: str, events: int) -> None:
    if events:
        raise Failure(
            "usage",
            f"There is a session called {name} already. Choose another --name, move it to the current source with "
            f"'berry restart {name}', or remove it with 'berry sessions delete {name}'.",
        )


async def deliver(home: Home, owned: Owned, to: str, message: Posted, *, anywhere: bool) -> None:
    """Give a session a message. Its key keeps it from arriving twice, if its sender is restored.

    Only the background host loads a session from `anywhere` for it. A command in the foreground hands the message to
    that host, so that the work which it starts outlasts the command.
    """
    if anywhere or to in owned.sessions:
        async with owned.holding(to) as target:
            if not await target.journal.history.has_key(message.key):
                target.agent.post(message)
                await target.journal.flush()
        return
    from berry_tui.protocol.socket_client import SocketClient

    await SocketClient(home).request_once(Deliver(to, message.content, message.key, message.origin, message.allowance))
