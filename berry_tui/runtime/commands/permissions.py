"""The person's commands about what a session may do: its grants and its workspace's trust."""

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.protocol.commands import Grant
from berry_tui.protocol.events import Configured, Granted
from berry_tui.runtime.session import Session
from berry_tui.store.records import StateRecords
from berry_tui.tools.rules import check_rule


def _lasting(session: Session) -> StateRecords:
    return session.grants.lasting(session.setup.scope().folder, session.builds.current(session.agent.name).entry)


async def list_grants(session: Session) -> list[Grant]:
    session.setup.refresh()
    await session.journal.flush()
    state, own, brought = session.state, session.setup.config.permissions, session.setup.workspace.permissions
    return [
        *(Grant(rule, "session") for rule in dict.fromkeys((*state.settings.grants, *state.grants))),
        *(Grant(rule, "always") for rule in await _lasting(session).versions()),
        *(Grant(rule, "configuration") for rule in own.allow + brought.allow),
        *(Grant(rule, "denied") for rule in own.deny + brought.deny),
    ]


def add_grant(session: Session, grant: Grant) -> None:
    _require_changeable(grant)
    check_rule(grant.rule)
    if grant.scope == "always":
        _lasting(session).put(grant.rule, None, 1)
    else:
        session.journal.record(Granted(grant.rule), synced=True)
    session.grants.changed.send()


async def revoke(session: Session, grant: Grant) -> None:
    _require_changeable(grant)
    if grant not in await list_grants(session):
        raise Failure("usage", f"There is no such grant as {one_line(grant.rule, 80)!r}. /permissions lists them.")
    settings = session.state.settings
    if grant.scope == "always":
        _lasting(session).delete(grant.rule)
        session.journal.hurry(synced=True)
        return
    if grant.rule in settings.grants:
        session.journal.record(
            Configured(replace(settings, grants=tuple(one for one in settings.grants if one != grant.rule)))
        )
    session.journal.record(Granted(grant.rule, revoked=True), synced=True)


def _require_changeable(grant: Grant) -> None:
    if grant.scope not in ("session", "always"):
        raise Failure(
            "usage",
            "That rule is changed where it comes from: under [permissions] in config.toml, or in another client.",
        )


def adopt(session: Session, adopted: bool | None) -> list[str]:
    from berry_tui.tools.foreign.offers import review

    scope = session.setup.scope()
    lines = review(session.setup.home, scope.folder, scope.environment.variables, adopted)
    if adopted is not None and session.agent.ready:
        session.agent.offer = ""
        session.agent.get_ready()
    session.grants.changed.send()
    return lines


def set_trust(session: Session, trusted: bool) -> None:
    session.setup.refresh()
    shown, workspace = session.agent.ready, session.setup.workspace
    try:
        if not trusted:
            workspace.distrust()
        elif shown and shown.untrusted != workspace.waiting:
            raise Failure("usage", "The workspace's files have changed since you were shown them. Look again.")
        else:
            workspace.trust()
    finally:
        session.setup.refresh()
        session.grants.changed.send()
        session.mcp.servers(session.setup.scope())
        if shown:
            session.agent.get_ready()
