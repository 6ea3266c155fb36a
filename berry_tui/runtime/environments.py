"""The environment that each session was opened with, kept across restarts without its secrets.

Of a secret only a keyed digest is stored. Its value is held in memory, and any client that brings the same value
supplies it again. The digests' key is in a file of its own, so a copy of the database cannot be searched for a guess.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import masked, remember_key
from berry_tui.base.secrets import remember_secret
from berry_tui.store.environments import StoredEnvironment

KEY_FILE = "environment.key"


class Vault:
    """The secrets that clients have brought to this process, by their digests."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._values: dict[str, str] = {}
        self._last: tuple[dict[str, str], frozenset[str], StoredEnvironment] | None = None

    def take(self, variables: Mapping[str, str], keys: frozenset[str]) -> StoredEnvironment:
        """Hold and mask the secrets among these variables, and give what may be stored of them.

        `keys` names the variables that are secret because providers' keys are read from them.
        """
        given = dict(variables)
        if not self._last or self._last[:2] != (given, keys):
            for name in keys:
                remember_key(given.get(name, ""))
            secret = {name for name, value in given.items() if remember_secret(name, value) or (value and name in keys)}
            # Only now are all the secrets known that another variable could hold.
            secret |= {name for name, value in given.items() if masked(value) != value}
            digests = {name: self._digest(given[name]) for name in secret}
            self._values |= {digest: given[name] for name, digest in digests.items()}
            plain = {name: value for name, value in given.items() if name not in secret}
            self._last = given, keys, StoredEnvironment(plain, digests)
        return self._last[2]

    def open(self, stored: StoredEnvironment, keys: frozenset[str]) -> Environment:
        known = {name: self._values[digest] for name, digest in stored.digests.items() if digest in self._values}
        return Environment(stored.plain | known, keys, frozenset(stored.digests.keys() - known.keys()))

    @property
    def size(self) -> int:
        """How many secrets are known."""
        return len(self._values)

    def _digest(self, value: str) -> str:
        return blake2b(value.encode(errors="surrogatepass"), key=self._key, digest_size=16).hexdigest()

    @cached_property
    def _key(self) -> bytes:
        path = self._home.folder() / KEY_FILE
        try:
            if not path.exists():
                # A link is made whole or not at all, and two processes that race end with the same key.
                draft = path.with_suffix(f".{os.getpid()}")
                draft.touch(0o600)
                draft.write_bytes(os.urandom(32))
                with suppress(FileExistsError):
                    path.hardlink_to(draft)
                draft.unlink()
            return path.read_bytes()[:32]
        except OSError as error:
            raise Failure("storage", f"Cannot use {path}: {error.strerror}. Fix that and try again.") from error
