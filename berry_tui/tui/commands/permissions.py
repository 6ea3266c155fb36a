"""What the agent may do without asking: the mode, grants, and trust in the workspace."""

import asyncio
from typing import TYPE_CHECKING, Literal

from textual import events

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import AddGrant, Grant, ListGrants, Revoke, SetMode, Trust
from berry_tui.tui.lines import Hint
from berry_tui.tui.requests.queue import TRUST
from berry_tui.tui.sheets.picker import Item, Picker, setting_items

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

MODES: dict[Literal["ask", "accept-edits", "read-only"], str] = {
    "ask": "Asks before it changes a file or runs a command",
    "accept-edits": "Edits files in the workspace without asking",
    "read-only": "Changes nothing and runs nothing",
}
_SCOPES = {
    "session": "for this session",
    "always": "always, for this agent here",
    "configuration": "allowed in config.toml",
    "denied": "denied in config.toml",
}


class GrantList(Picker):
    """What is typed filters the rules, and is offered as a new one."""

    INVITATION = "Type a rule to add, such as process.run:git status"
    EMPTY = "Nothing has been granted."

    def __init__(self) -> None:
        super().__init__("Permissions", lambda _: None)
        self._grants: list[Grant] = []

    async def load(self, session: str) -> None:
        self._grants = await self.chat.session.client.request(ListGrants(session))
        items = enumerate(self._grants)
        self.fill([Item(str(n), one.rule, "", _SCOPES[one.scope], one.scope == "denied") for n, one in items])

    def set_query(self, query: str) -> None:
        scopes = ("session", "always") if query.strip() else ()
        self.found = [Item(scope, f"+ Allow {query.strip()}", "", _SCOPES[scope]) for scope in scopes]
        super().set_query(query)

    def hints(self) -> list[Hint]:
        label = self.chat.keymap.label
        verb = (label("decline"), "revoke") if self.selected.isdecimal() else ("enter", "allow")
        return [*([("↑↓", "move"), verb] if self.selected else ()), (label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if action == "decline" and self.selected.isdecimal():
            self.chat.spawn(self._change(Revoke(self.chat.session.id, self._grants[int(self.selected)])))
            return True
        return await super().take_key(event, action)

    def choose(self, value: str) -> None:
        if not value.isdecimal():
            grant = Grant(self.query_text.strip(), "always" if value == "always" else "session")
            self.chat.spawn(self._change(AddGrant(self.chat.session.id, grant)))

    async def _change(self, command: AddGrant | Revoke) -> None:
        self.chat.tell("")
        await self.chat.session.client.request(command)
        self.set_query("")
        await self.load(command.session)


def permissions(chat: "ChatApp", rule: str) -> None:
    grants = GrantList()
    chat.open_sheet(grants)
    grants.set_query(rule)
    chat.when_attached(grants.load)


def mode(chat: "ChatApp", name: str) -> None:
    async def change() -> None:
        # In turn, so that `next` follows the press before it, and no later message runs in the old mode.
        async with chat.outbox.in_turn() as session:
            await asyncio.sleep(0)  # The frames that came with the last answer are taken first.
            modes = list(MODES)
            after = modes.index(chat.session.state.settings.mode or "ask") + 1
            chosen = next((one for one in modes if one == name), modes[after % len(modes)])
            await chat.session.client.request(SetMode(session, chosen))
        chat.tell(f"{chosen}: {MODES[chosen]}.")

    if name in (*MODES, "next"):
        chat.spawn(change())
    elif name:
        raise Failure("command", f"There is no mode {name!r}. The modes are {', '.join(MODES)}.")
    else:
        current = chat.session.state.settings.mode or "ask"
        picker = Picker("Mode", lambda chosen: mode(chat, chosen))
        chat.open_sheet(picker)
        picker.fill(setting_items(MODES.items(), current), current)


def trust(chat: "ChatApp", word: str) -> None:
    async def withdraw(session: str) -> None:
        chat.session.trust_put_off = True
        await chat.session.client.request(Trust(session, trusted=False))
        chat.tell("This folder's own agents, servers and settings are off.")

    if word == "off":
        chat.when_attached(withdraw)
    elif word:
        raise Failure("command", "Write /trust to see what the folder brings, or /trust off to stop trusting it.")
    elif chat.session.ready.untrusted:
        chat.session.trust_put_off, chat.session.wanted_request = False, TRUST
    else:
        chat.tell("Nothing in this folder waits for your trust. /trust off takes back what you gave.")
