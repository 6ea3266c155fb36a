"""The keys of messages that are recorded, but that a read of the database may not find yet."""

from collections.abc import Iterator
from contextlib import contextmanager

SessionKey = tuple[str, str]


class UnsavedKeys:
    """A key stays here until it is committed and every lookup that began before that has ended."""

    def __init__(self) -> None:
        self._keys: set[SessionKey] = set()
        self._committed: list[SessionKey] = []
        self._lookups = 0

    def add(self, key: SessionKey) -> None:
        self._keys.add(key)

    def committed(self, key: SessionKey) -> None:
        self._committed.append(key)
        self._forget()

    @contextmanager
    def during_lookup(self) -> Iterator[set[SessionKey]]:
        self._lookups += 1
        try:
            yield self._keys
        finally:
            self._lookups -= 1
            self._forget()

    def _forget(self) -> None:
        while self._committed and not self._lookups:
            self._keys.discard(self._committed.pop())
