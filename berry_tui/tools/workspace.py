"""The guard: where a path leads, and whether the person must be asked about it. Every tool that reads asks here."""

import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import kept_text
from berry_tui.base.names import as_typed, meant
from berry_tui.base.secrets import secret_parts
from berry_tui.base.text import well_formed
from berry_tui.tools.copies.places import tail_of
from berry_tui.tools.private import PrivatePlaces, has_secret_name
from berry_tui.tools.private import user_folder as user_folder
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import ToolContext

if TYPE_CHECKING:
    from berry_tui.tools.sandbox.map import Map

PROTECTED = {".git", ".githooks", ".husky", ".berry", ".claude", ".codex", ".mcp.json"}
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
        roots = (*self.home, *(self.workspace / name for name in PROTECTED))
        return tuple(f"{_real(root)}/".lower() for root in roots)

    @cached_property
    def _map(self) -> "Map | None":
        """Where commands run in a sandbox, the file tools can reach unasked just what those can."""
        if not self.scope.policy.sandboxed:
            return None
        from berry_tui.tools.sandbox.map import map_of

        return map_of(self.scope, self.home)

    def _is_harmless(self, path: Path) -> bool:
        from berry_tui.tools.sandbox.harmless import is_harmless

        return bool(self._map) and is_harmless(str(path))

    @cached_property
    def _of_real_folder(self) -> "Guard":
        scope = self.scope
        return Guard(replace(scope, folder=scope.real_folder, origin=None), self.home) if scope.origin else self

    @cached_property
    def _copies(self) -> re.Pattern[str]:
        """Matches the start of a path in any of the session's copies of the folder."""
        others = f"{re.escape(str(self.scope.copies))}/[^/]+/{re.escape(str(tail_of(self.scope.real_folder)))}"
        own = f"{re.escape(str(self.workspace))}|" * bool(self.scope.origin)
        return re.compile(f"(?:{own}{others})(?=/|$)")

    def _original(self, path: str) -> str:
        """For a path in a copy, the same path in the session's folder. Any other stays as it is."""
        copies = self.scope.copies
        found = self._copies.match(path) if copies and path.startswith(str(copies)) else None
        return f"{self._of_real_folder.workspace}{path[found.end() :]}" if found else path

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
        if self._map and (renamed := self._map.outside_name(str(path))) != str(path):
            return _real(Path(renamed))
        return path

    def meant(self, given: str) -> str:
        """A path that a model has typed, in which a name that does not exist stands for its one look-alike.

        In a copy, a whole path into the session's folder stands for the same path in the copy.
        """
        path = self.scope.folder / self.expanded(given)
        for origin in (self.scope.origin, self._of_real_folder.workspace) if self.scope.origin else ():
            if path.is_relative_to(origin) and not path.is_relative_to(self.workspace):
                given = str(path := self.workspace / path.relative_to(origin))
        return given if (found := meant(path)) == path else str(found)

    def find(self, given: str) -> Place:
        return self.locate(self.meant(given))

    def locate(self, given: str, *, follow: bool = True) -> Place:
        """Without `follow`, a link at the end of the path is itself the place."""
        folder, whole = self.scope.folder, PurePath(self.expanded(given))
        is_link = not follow and os.path.islink(folder / whole)  # noqa: PTH114 - This one never raises.
        path = self.resolve(str(folder / whole.parent)) / whole.name if is_link else self.resolve(given)
        spelt = Path(os.path.normpath(folder / self.expanded(given)))
        original = Path(self._original(str(path)))
        if original == path and not self.scope.origin:
            return self._judge(path, spelt)
        # A place in a copy is guarded, and named by rules, as it would be in the session's folder.
        is_project = original.is_relative_to(self._of_real_folder.workspace)
        place = (self._of_real_folder if is_project else self)._judge(original, Path(self._original(str(spelt))))
        place = place._replace(path=path, aliases=(str(path), str(spelt), *place.aliases))
        if not is_project or (self.scope.origin and path.is_relative_to(self.workspace)):
            return place
        if original == path:
            return place._replace(guards_writing=place.guards_writing or "in the folder itself, outside the copy")
        return place._replace(subject=well_formed(str(path)), guards_writing=place.guards_writing or "in a task's copy")

    def _judge(self, path: Path, spelt: Path) -> Place:
        folders = self.scope.folder, self.workspace, self.scope.real_folder
        near = next((spelt.relative_to(one) for one in folders if spelt.is_relative_to(one)), spelt)
        aliases = str(path), str(spelt), str(near)
        inside = path.is_relative_to(self.workspace)
        subject = str(path.relative_to(self.workspace) if inside else path)

        if self._map and self._map.is_own(str(path)):
            return Place(path, well_formed(subject), "", "", aliases)

        root = self.workspace if inside else next((one for one in self.scope.added if path.is_relative_to(one)), None)
        # A link called `.env` or `.git` is one, whatever its target is called.
        names = f"{path.relative_to(root) if root else path}/{near.name if near.is_absolute() else near}"
        private = self._private.holds(str(path)) or self._private.holds(str(spelt)) or _holds_git_login(str(path))
        secret = private or has_secret_name(names)
        reading = writing = ""
        if not root:
            writing = "outside the workspace" + ", and may hold secrets" * secret
            reading = "" if self._map and not secret and self._map.reach(str(path)) != "hidden" else writing
        elif secret:
            writing = "may hold secrets"
            secret = private or has_secret_name(str(path.relative_to(root).parent)) or not self._is_harmless(path)
            reading = writing * secret
        elif PROTECTED.intersection(names.lower().split("/")) or f"{path}/".lower().startswith(self._protected):
            writing = "controls what Git or Berry runs"
        return Place(path, well_formed(subject), reading, writing, aliases, secret)

    def under(self, folder: Place, path: str) -> Place:
        """The place of a file that a walk has found in a folder, with no link on the way. It is quicker than `locate`.

        Only what makes it more secret than that folder guards it, since the folder itself has been allowed.
        """
        whole, subject = f"{folder.path}/{path}", well_formed(f"{folder.subject}/{path}".removeprefix("./"))
        original = self._original(whole)
        secret = has_secret_name(path if folder.secret else subject)
        secret = secret or (not folder.secret and (self._private.holds(original) or _holds_git_login(original)))
        if self._map and not folder.guards_reading:
            secret = not self._map.is_own(whole) and (secret or self._map.reach(original) == "hidden")
        guard = "may hold secrets" * secret
        return Place(Path(whole), subject, guard, guard, (whole, *(f"{one}/{path}" for one in folder.aliases)), secret)


def _holds_git_login(path: str) -> bool:
    """Whether it is a repository's configuration with a credential, as a token in a remote's address is."""
    if not (path.endswith(("/config", "/config.worktree")) and ".git/" in path):
        return False
    return bool(secret_parts("", kept_text(path)))


def covers_path(rule: str, subject: str) -> bool:
    """A folder's grant stops at the secrets and protected folders in it that it does not name."""
    named = {name.lower() for name in PurePath(rule).parts}
    unnamed = {name.lower() for name in PurePath(subject).parts} - named
    return _within(rule, subject) and not (unnamed & PROTECTED or any(map(has_secret_name, unnamed)))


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
