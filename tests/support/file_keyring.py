"""A keyring in the folder that TEST_KEYRING names. It is locked while that holds a file named `locked`."""

import os
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked


class Keyring(KeyringBackend):
    priority = 0

    def _file(self, service, name):
        folder = Path(os.environ["TEST_KEYRING"])
        if (folder / "locked").exists():
            raise KeyringLocked
        return folder / f"{service}.{name}"

    def get_password(self, service, name):
        return file.read_text() if (file := self._file(service, name)).exists() else None

    def set_password(self, service, name, value):
        self._file(service, name).write_text(value)

    def delete_password(self, service, name):
        self._file(service, name).unlink()
