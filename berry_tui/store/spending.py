"""What has been drawn on each daily allowance, by the hour. Every process of a home counts here."""

from collections.abc import Callable, Iterable

from berry_tui.store.database import Database

HOURS = 24

_ADD = "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET dollars = dollars + excluded.dollars"
_DROP_OLD = "DELETE FROM spending WHERE hour <= ?"
_DROP_ACCOUNT = "DELETE FROM spending WHERE account = ?"


class Spending:
    def __init__(self, database: Database, now: Callable[[], float]) -> None:
        self._database = database
        self._now = now

    @property
    def _hour(self) -> int:
        return int(self._now() // 3600)

    def add(self, accounts: Iterable[str], dollars: float) -> None:
        """It commits together with the reply, if that is recorded with no await in between."""
        for account in set(accounts):
            self._database.write("spending", _ADD, (self._hour, account, dollars))
            self._database.write("spending", _DROP_OLD, (self._hour - HOURS,))

    async def in_a_day(self, account: str) -> float:
        await self._database.flush()
        query = "SELECT total(dollars) FROM spending WHERE hour > ? AND account = ?"
        return float((await self._database.read(query, self._hour - HOURS, account))[0][0])

    def forget(self, account: str) -> None:
        self._database.write("spending", _DROP_ACCOUNT, (account,))
