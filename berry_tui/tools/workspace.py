"""The guard: where a path leads, and whether the person must be asked about it. Every tool that reads asks here."""

import os
import pwd
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.names import as_typed, meant
from berry_tui.base.text import well_formed
from berry_tui.tools.private import PrivatePlaces, has_secret_name
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import ToolContext

_PROTECTED = {".git", ".githooks", ".husky", ".berry", ".mcp.json"}
"""In lower case, as paths are compared."""


class Place(NamedTuple):
    path: Path
    """Absolute, with links and `..` resolved."""
    subject: str
    """The path relative to the workspace, when it is inside."""
    guards_reading: str
    guards_writing: str
    """Why only a rule that names this place allows that, or "" for an ordinary place."""
    aliases: tuple[str, ...] = ()
    """Its absolute path, and the path as it was given, with links left in."""
    secret: bool = False
    """It may hold secrets, whether it is inside the workspace or not."""


def user_folder(variables: Mapping[str, str]) -> str:
    """What `~` stands for in an environment."""
    with suppress(KeyError):
        return variables.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir
    return "/"


def with_user_folder(path: str, folder: str) -> str:
    """The path with `folder` in place of a leading `~`."""
    return folder + path[1:] if path.partition("/")[0] == "~" else path


class Guard:
    """Judges paths for one call. It remembers where links led, so it must not be kept for longer."""

    def __init__(self, scope: Scope, home: Home) -> None:
        self.scope = scope
        self.home = home
        self.workspace = _real(scope.folder)
        self.user_folder = user_folder(scope.environment.variables)

    @classmethod
    def of(cls, context: ToolContext) -> "Guard":
        return cls(context.scope, context.home)

    @cached_property
    def _private(self) -> PrivatePlaces:
        return PrivatePlaces(self.home, self.user_folder, self.scope.environment.variables)

    @cached_property
    def _protected(self) -> tuple[str, ...]:
        roots = (*self.home, *(self.workspace / name for name in _PROTECTED))
        return tuple(f"{_real(root)}/".lower() for root in roots)

    def expanded(self, path: str) -> str:
        return with_user_folder(path, self.user_folder)

    def resolve(self, given: str) -> Path:
        try:
            path = _real(self.scope.folder / self.expanded(given))
        except ValueError as error:
            raise Failure("invalid_input", f"{given!r} cannot be a path: {error}.") from error
        # Resolving stops at a loop, and would leave the link in `loop/../link` unfollowed.
        if _real(path) != path:
            raise Failure("file_error", f"{given!r} leads through a loop of symbolic links.")
        return path

    def meant(self, given: str) -> str:
        """A path that a model has typed, in which a name that does not exist stands for its one look-alike."""
        path = self.scope.folder / self.expanded(given)
        return given if (found := meant(path)) == path else str(found)

    def find(self, given: str) -> Place:
        return self.locate(self.meant(given))

    def locate(self, given: str, *, follow: bool = True) -> Place:
        """Without `follow`, a link at the end of the path is itself the place."""
        folder, whole = self.scope.folder, PurePath(self.expanded(given))
        is_link = not follow and os.path.islink(folder / whole)  # noqa: PTH114 - This one never raises.
        path = self.resolve(str(folder / whole.parent)) / whole.name if is_link else self.resolve(given)
        spelt = Path(os.path.normpath(folder / self.expanded(given)))
        near = next((spelt.relative_to(one) for one in (folder, self.workspace) if spelt.is_relative_to(one)), spelt)
        aliases = str(path), str(spelt), str(near)
        inside = path.is_relative_to(self.workspace)
        subject = str(path.relative_to(self.workspace) if inside else path)

        # A link called `.env` or `.git` is one, whatever its target is called.
        names = f"{subject}/{near.name if near.is_absolute() else near}"
        secret = has_secret_name(names) or self._private.holds(str(path)) or self._private.holds(str(spelt))
        reading = writing = ""
        if not inside:
            reading = writing = "outside the workspace" + ", and may hold secrets" * secret
        elif secret:
            reading = writing = "may hold secrets"
        elif _PROTECTED.intersection(names.lower().split("/")) or f"{path}/".lower().startswith(self._protected):
            writing = "controls what Git or Berry runs"
        return Place(path, well_formed(subject), reading, writing, aliases, secret)

    def under(self, folder: Place, path: str) -> Place:
        """The place of a file that a walk has found in a folder, with no link on the way. It is quicker than `locate`.

        Only what makes it more secret than that folder guards it, since the folder itself has been allowed.
        """
        whole, subject = f"{folder.path}/{path}", well_formed(f"{folder.subject}/{path}".removeprefix("./"))
        secret = has_secret_name(path if folder.secret else subject)
        secret = secret or (not folder.secret and self._private.holds(whole))
        guard = "may hold secrets" * secret
        return Place(Path(whole), subject, guard, guard, (whole, *(f"{one}/{path}" for one in folder.aliases)), secret)


def covers_path(rule: str, subject: str) -> bool:
    """A folder's grant stops at the secrets and protected folders in it that it does not name."""
    named = {name.lower() for name in PurePath(rule).parts}
    unnamed = {name.lower() for name in PurePath(subject).parts} - named
    return _within(rule, subject) and not (unnamed & _PROTECTED or any(map(has_secret_name, unnamed)))


def touches_path(rule: str, subject: str) -> bool:
    return _within(rule, subject) or _within(as_typed(rule).lower(), as_typed(subject).lower())


def _within(rule: str, subject: str) -> bool:
    """Whether `subject` is the file or lies in the folder that `rule` names. A relative rule stays in the workspace."""
    named = PurePath(os.path.normpath(rule))
    if named.is_absolute() != PurePath(subject).is_absolute():
        return False
    return PurePath(subject).is_relative_to(named) or (
        named.is_absolute() and PurePath(subject).is_relative_to(_real(Path(named)))
    )


def _real(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of links.
    return Path(os.path.realpath(path))
