"""Where one server's sign-in is kept: in the system's keyring, or in a file that only the person can read.

There is a file in either case, and it says which. So the keyring is asked only about a server that was signed in to.
A keyring can be slow, so call `get`, `compare_and_set` and `delete` in a thread.
"""

import fcntl
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.home import Home
from berry_tui.base.locks import FileLock
from berry_tui.base.masking import forget_key, remember_key
from berry_tui.base.values import JsonObject

FOLDER = "sign-ins"
KEYRING_SERVICE = "berry-mcp"
MASKED_TOKENS = 32
"""How many of a server's newest tokens are masked. Each makes all masking slower, and old ones have expired."""

_masked: defaultdict[str, dict[str, None]] = defaultdict(dict)
"""For each server's address, its tokens from the oldest to the newest."""


class _Record(Struct, omit_defaults=True):
    sign_in: str = ""
    """Differs for each time that the person has signed in."""
    in_keyring: bool = False
    value: str | None = None


def mask_tokens(url: str, value: str) -> None:
    """Mask the secrets in a value that the SDK has stored. Call it on the event loop, which tells the clients."""
    tokens = _parsed(value).get("tokens") or {}
    found = tokens.get("access_token"), tokens.get("refresh_token"), (tokens.get("extra") or {}).get("id_token")
    known = _masked[url]
    for token in (*found, (tokens.get("client") or {}).get("client_secret")):
        if isinstance(token, str):
            known[token] = known.pop(token, None)
            remember_key(token)
    for token in list(known)[:-MASKED_TOKENS]:
        known.pop(token, None)
        forget_key(token)


def _parsed(value: str | None) -> JsonObject:
    with suppress(ValueError):
        if isinstance(parsed := json.loads(value or "{}"), dict):
            return parsed
    return {}


def _renewal(value: str | None) -> str:
    """The id of the renewal that a value is locked for, if any."""
    return str((_parsed(value).get("lock") or {}).get("id", ""))


class TokenStore:
    """The SDK's stored value for one address. Any number of processes may share it."""

    def __init__(self, home: Home, url: str) -> None:
        self._home = home
        self._url = url
        self._name = sha256(url.encode(errors="surrogatepass")).hexdigest()[:32]
        self.file = home.data / FOLDER / f"{self._name}.json"
        # Two homes must not share an entry, since they would renew it under different locks.
        self._entry = f"{self._name}-{sha256(os.fsencode(home.data.resolve())).hexdigest()[:12]}"
        self._renewing: FileLock | None = None
        self.replaces = False
        """A value in a keyring that cannot be reached counts as absent, since the person is replacing it."""

    @property
    def sign_in(self) -> str:
        """Changes when the person signs in or out, in any process."""
        return self._record().sign_in

    @property
    def in_keyring(self) -> bool:
        return self._record().in_keyring

    def mask(self) -> None:
        """Mask the tokens that are in the file, which a command could print before any is used."""
        if value := self._record().value:
            mask_tokens(self._url, value)

    def get(self) -> str | None:
        record = self._record()
        if not (value := self._from_keyring() if record.in_keyring else record.value):
            return None
        if (renewal := _renewal(value)) and not self._lock_for(renewal).holder():
            # Its process has died. The SDK alone would wait for minutes, until the lock has expired.
            return json.dumps(_parsed(value) | {"lock": None})
        return value

    def compare_and_set(self, expected: str | None, value: str | None) -> bool:
        try:
            with self._alone():
                if self.get() != expected:
                    return False
                if (renewal := _renewal(value)) and renewal != _renewal(expected):
                    self._end_renewal()
                    self._renewing = self._lock_for(renewal)
                    self._renewing.acquire()
                self._write(value)
                if not renewal:
                    self._end_renewal()
                return True
        except OSError as error:
            raise Failure("home", f"Cannot write {self.file}: {error.strerror}. Fix that and try again.") from error

    def delete(self) -> bool:
        """Gives False if something may be left in a keyring that cannot be reached."""
        with self._alone():
            # An older sign-in may be there, from before a time when it was locked.
            gone = self._drop_from_keyring() or not self.in_keyring
            self.file.unlink(missing_ok=True)
            return gone

    def _write(self, value: str | None) -> None:
        was_in_keyring = self.in_keyring
        if value is None:
            if was_in_keyring:
                self._drop_from_keyring()
            self.file.unlink(missing_ok=True)
            return
        in_keyring = self._to_keyring(value)
        record = _Record(str(_parsed(value).get("authorization_id", "")), in_keyring, None if in_keyring else value)
        self.file.touch(0o600)
        self.file.chmod(0o600)
        replace_file(self.file, msgspec.json.encode(record))
        if was_in_keyring and not in_keyring:
            self._drop_from_keyring()

    def _record(self) -> _Record:
        try:
            return msgspec.json.decode(self.file.read_bytes(), type=_Record)
        except (OSError, msgspec.DecodeError):
            return _Record()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        descriptor = os.open(self._home.folder(FOLDER) / f"{self._name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _lock_for(self, renewal: str) -> FileLock:
        return FileLock(self.file.with_name(f"{self._name}-{sha256(renewal.encode()).hexdigest()[:16]}.renewal"))

    def _end_renewal(self) -> None:
        if self._renewing:
            self._renewing.release()
            self._renewing = None
        for path in self._left_by_crashes():
            path.unlink(missing_ok=True)

    def _left_by_crashes(self) -> list[Path]:
        return [path for path in self.file.parent.glob(f"{self._name}-*.renewal") if not FileLock(path).holder()]

    # Each kind of keyring fails with errors of its own.

    def _from_keyring(self) -> str | None:
        import keyring

        try:
            return keyring.get_password(KEYRING_SERVICE, self._entry)
        except Exception as error:
            if self.replaces:
                return None
            raise Failure("keyring", "its sign-in is in the system's keyring, which is locked or absent.") from error

    def _to_keyring(self, value: str) -> bool:
        import keyring

        with suppress(Exception):
            keyring.set_password(KEYRING_SERVICE, self._entry, value)
            # A keyring that has been switched off takes anything, and keeps nothing.
            return keyring.get_password(KEYRING_SERVICE, self._entry) == value
        return False

    def _drop_from_keyring(self) -> bool:
        import keyring

        with suppress(Exception):
            if keyring.get_password(KEYRING_SERVICE, self._entry) is not None:
                keyring.delete_password(KEYRING_SERVICE, self._entry)
            return True
        return False
