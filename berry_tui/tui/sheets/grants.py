"""The grants as a list, where rules are added and revoked."""

from textual import events

from berry_tui.front.front_end import Option
from berry_tui.front.settings import GRANT_SCOPES
from berry_tui.protocol.commands import AddGrant, Grant, ListGrants, Revoke
from berry_tui.tui.lines import Hint
from berry_tui.tui.sheets.picker import Picker
from berry_tui.tui.sheets.sheet import Sheets


class GrantList(Picker):
    """Typing filters the rules, and offers a new one. A rule's value is its index, and an offer's is its scope."""

    INVITATION = "Type a rule to add, such as process.run:git status"

    def __init__(self, sheets: Sheets) -> None:
        super().__init__(sheets, "Permissions", lambda _: None, empty="Nothing has been granted.")
        self._grants: list[Grant] = []

    async def load(self) -> None:
        self._grants = await self.session.request(ListGrants(self.session.id))
        grants = enumerate(self._grants)
        self.fill([Option(str(n), one.rule, "", GRANT_SCOPES[one.scope], one.scope == "denied") for n, one in grants])

    def set_query(self, query: str) -> None:
        scopes = ("session", "always") if query.strip() else ()
        self.found = [Option(scope, f"+ Allow {query.strip()}", "", GRANT_SCOPES[scope]) for scope in scopes]
        super().set_query(query)

    def hints(self) -> list[Hint]:
        verb = (self.key_label("decline"), "revoke") if self.selected.isdecimal() else ("enter", "allow")
        return [*([("↑↓", "move"), verb] if self.selected else ()), (self.key_label("interrupt"), "close")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if action == "decline" and self.selected.isdecimal():
            self._change(Revoke(self.session.id, self._grants[int(self.selected)]))
            return True
        return await super().take_key(event, action)

    def choose(self, value: str) -> None:
        if not value.isdecimal():
            grant = Grant(self.query_text.strip(), "always" if value == "always" else "session")
            self._change(AddGrant(self.session.id, grant))

    def _change(self, command: AddGrant | Revoke) -> None:
        async def change() -> None:
            await self.session.request(command)
            self.set_query("")
            await self.load()

        self.shared.notices.clear()
        self.shared.jobs.spawn(change)
