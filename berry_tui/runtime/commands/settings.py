"""Changing what the person chose for a session: its mode, effort, model, agent and folder."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from berry_tui.base.failure import Failure
from berry_tui.base.notes import move_notes
from berry_tui.base.paths import lies_in
from berry_tui.protocol.events import Configured, Noted
from berry_tui.protocol.frames import Page, Snapshot
from berry_tui.protocol.state import SessionState
from berry_tui.protocol.values import Mode, Settings
from berry_tui.runtime.access.sandboxing import UNTRUSTED
from berry_tui.runtime.session import Session
from berry_tui.tools.sandbox.obstacles import NO_SANDBOX


async def set_mode(session: Session, mode: Mode) -> None:
    """If `auto` cannot be had, the mode becomes `ask`, and this fails with the reason."""
    setup, why = session.setup, ""
    if mode != session.state.settings.mode:
        setup.sandboxing.look_again()
    if mode == "auto" and (why := await _against_auto(session)):
        mode = "ask"
    _change(session, replace(session.state.settings, mode=mode, before_plan=None))
    session.grants.changed.send()
    if why:
        raise Failure(NO_SANDBOX, why)


async def _against_auto(session: Session) -> str:
    with suppress(Failure):  # The agent's next run says what is wrong with it.
        if session.setup.is_untrusted(session.builds.current(session.agent.name).entry):
            return UNTRUSTED
    scope = session.setup.scope()
    return await session.setup.sandboxing.prove(scope.in_mode("auto"))


def add_folder(session: Session, folder: str, *, remove: bool) -> None:
    settings, real = session.state.settings, os.path.realpath(folder)
    others = tuple(one for one in settings.added_folders if one not in (folder, real))
    if not remove:
        session.setup.check_addable(folder, len(others))
    elif others == settings.added_folders:
        raise Failure("usage", f"{folder} has not been added. /add-dir lists those that have.")
    _change(session, replace(settings, added_folders=others if remove else (*others, real)))


def start_planning(session: Session) -> None:
    settings, entry = session.state.settings, session.builds.current(session.agent.name).entry
    if not (entry.kind == "generator" and entry.port.input and entry.output is None and not entry.next):
        raise Failure("usage", f"{entry.name} does not answer in a conversation, so it cannot plan. See /agent.")
    if not settings.planning:
        _change(session, replace(settings, mode="read-only", before_plan=settings.mode))
        session.grants.changed.send()


async def set_effort(session: Session, effort: str) -> None:
    if effort and "effort" not in (info := (await session.setup.select()).info).supported_parameters:
        raise Failure("usage", f"{info.name} has no setting for how much it reasons. Choose another with /model.")
    _change(session, replace(session.state.settings, effort=effort))


async def choose_model(session: Session, name: str) -> None:
    session.setup.refresh()
    await session.setup.catalog.choose(name)
    session.setup.configure(Settings(model=name))
    session.delays.try_now()
    session.agent.get_ready()


def choose_agent(session: Session, name: str) -> None:
    session.builds.current(name)
    session.setup.configure(Settings(agent=name))
    session.agent.get_ready()


def move(session: Session, folder: str) -> None:
    """Point the session at another folder. What it names inside the old one is looked for in the new one."""
    settings = session.state.settings
    if not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise Failure("usage", f"{folder} is not a folder. Check the path.")
    new = str(Path(folder).resolve())
    if new == settings.folder:
        return

    def moved(path: str) -> str:
        return new + path[len(settings.folder) :] if lies_in(path, settings.folder) else path

    files = {
        "paths": tuple(map(moved, settings.paths)),
        "agent": moved(settings.agent),
        "replies": moved(settings.replies),
    }
    move_notes(session.setup.home, settings.folder, new)
    _change(session, replace(settings, folder=new, former_folders=(*settings.former_folders, settings.folder), **files))
    if session.state.seq:
        session.journal.record(Noted(f"The session now works in {new}.", shown=True), synced=True)
    session.grants.changed.send()
    session.delays.try_now()


def _change(session: Session, settings: Settings) -> None:
    if not session.state.seq:
        # A session is not stored before its first message, so there is no event to tell its clients.
        session.state.settings = settings
        session.journal.tell(Snapshot(SessionState(session.id, settings=settings), Page()))
        if session.agent.ready:
            session.journal.tell(session.agent.ready)
    elif settings != session.state.settings:
        session.journal.record(Configured(settings))
