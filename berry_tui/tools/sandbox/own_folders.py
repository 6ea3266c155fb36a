"""The folders that a workspace's sandbox has to itself: scratch space and caches.

The person's own caches are never written, since what is in them is later run outside.
"""

import os
import stat
import time
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from berry_tui.base.files import remove_folder
from berry_tui.base.home import Home

UNUSED_DAYS = 30
"""After this long without use, a workspace's scratch folder and caches are removed."""

_LAST_USED = "last-used"


class OwnFolders(NamedTuple):
    temporary: str
    """It is in the system's /tmp, where paths are short enough to name a socket."""
    lasting: str
    lender: str = ""
    """For a task's copy of a workspace: that workspace's `lasting`, whose caches it shares."""

    @classmethod
    def of(cls, home: Home, workspace: str, origin: str = "") -> "OwnFolders":
        data = os.path.realpath(home.data)
        name = blake2b(os.fsencode(f"{data}\0{workspace}"), digest_size=6).hexdigest()
        lasting, shared = f"{data}/sandbox/{name}", _private_folder_in_tmp()
        return cls(f"{shared}/{name}" if shared else lasting, lasting, origin and cls.of(home, origin).lasting)

    @property
    def scratch(self) -> str:
        """What `$TMPDIR` names."""
        return f"{self.temporary}/scratch"

    @property
    def tmp(self) -> str:
        """What a command on Linux sees as /tmp."""
        return f"{self.temporary}/tmp"

    @property
    def caches(self) -> str:
        return f"{self.lender or self.lasting}/caches"

    @property
    def views(self) -> str:
        """For the files that commands see in place of others. They cannot write here."""
        return f"{self.lasting}/views"

    @property
    def set_aside(self) -> str:
        """For what a command has made where it may not. No command can reach it."""
        return f"{self.lasting}/set-aside"

    def make(self) -> None:
        for folder in (self.scratch, self.tmp, self.caches, self.views):
            Path(folder).mkdir(0o700, parents=True, exist_ok=True)
            Path(folder).chmod(0o700)
        for folder in filter(None, (self.lasting, self.lender)):
            Path(folder, _LAST_USED).touch()

    def remove(self) -> None:
        for folder in (self.temporary, self.lasting):
            remove_folder(folder)

    def remove_unused_siblings(self) -> None:
        for lasting in Path(self.lasting).parent.iterdir():
            with suppress(OSError):
                if time.time() - (lasting / _LAST_USED).stat().st_mtime > UNUSED_DAYS * 86_400:
                    OwnFolders(str(Path(self.temporary).with_name(lasting.name)), str(lasting)).remove()


def _private_folder_in_tmp() -> str:
    """Gives "" if there can be none, or if another user has taken its name."""
    path = f"{os.path.realpath('/tmp')}/berry-sandbox-{os.getuid()}"
    with suppress(OSError):
        with suppress(FileExistsError):
            os.mkdir(path, 0o700)
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return path
    return ""
