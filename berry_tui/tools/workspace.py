"""Where a path leads, and whether the person must be asked about it."""

import os
import re
from pathlib import Path, PurePath
from typing import NamedTuple

from berry_tui.base.failure import Failure
from berry_tui.base.text import well_formed
from berry_tui.tools.tool import ToolContext

# Names are compared in lower case, since macOS does not tell `.ENV` from `.env`.
_SECRET = re.compile(
    r"\.env(rc)?|\.env\.(?!(example|sample|template|dist)$).*|.+\.(env|pem|key|p12|pfx|jks|keystore|ppk)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|\.?credentials\.(json|toml|ya?ml)|\.?secrets\.(json|toml|ya?ml)"
    r"|\.(netrc|npmrc|pypirc|pgpass|git-credentials|ssh|aws|gnupg|kube|docker)",
    re.DOTALL,
)
_PROTECTED = {".git", ".githooks", ".husky", ".berry", ".mcp.json"}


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


def resolve(context: ToolContext, given: str) -> Path:
    try:
        path = _real(context.scope.folder / _expand(given))
    except ValueError as error:
        raise Failure("invalid_input", f"{given!r} cannot be a path: {error}.") from error
    # Resolving stops at a loop, and would leave the link in `loop/../link` unfollowed.
    if _real(path) != path:
        raise Failure("file_error", f"{given!r} leads through a loop of symbolic links.")
    return path


def locate(context: ToolContext, given: str) -> Place:
    path, workspace = resolve(context, given), _real(context.scope.folder)
    spelt = Path(os.path.normpath(context.scope.folder / _expand(given)))
    near = spelt.relative_to(context.scope.folder) if spelt.is_relative_to(context.scope.folder) else spelt
    aliases = str(path), str(spelt), str(near)
    if not path.is_relative_to(workspace):
        return Place(path, well_formed(str(path)), "outside the workspace", "outside the workspace", aliases)

    inside = path.relative_to(workspace)
    # A link called `.env` or `.git` is one, whatever its target is called.
    names = {name.lower() for name in (*inside.parts, *((near.name,) if near.is_absolute() else near.parts))}
    folded = str(path).lower()
    protected = (*context.home, *(workspace / name for name in _PROTECTED))

    reading = writing = ""
    if any(map(is_secret, names)) or folded.startswith(private_files(context)):
        reading = writing = "may hold secrets"
    elif names & _PROTECTED or any(PurePath(folded).is_relative_to(str(_real(root)).lower()) for root in protected):
        writing = "controls what Git or Berry runs"
    return Place(path, well_formed(str(inside)), reading, writing, aliases)


def is_secret(name: str) -> bool:
    return bool(_SECRET.fullmatch(name.lower()))


def private_files(context: ToolContext) -> tuple[str, ...]:
    """How the paths of Berry's own private files start, in lower case."""
    home = context.home
    return tuple(str(_real(file)).lower() for file in (home.config_file, home.settings / "mcp.json", home.database))


def covers_path(rule: str, subject: str) -> bool:
    """A folder's grant stops at the secrets and protected folders in it that it does not name."""
    named = {name.lower() for name in PurePath(_expand(rule)).parts}
    unnamed = {name.lower() for name in PurePath(subject).parts} - named
    return _within(rule, subject) and not (unnamed & _PROTECTED or any(map(is_secret, unnamed)))


def touches_path(rule: str, subject: str) -> bool:
    return _within(rule, subject) or _within(_expand(rule).lower(), subject.lower())


def _within(rule: str, subject: str) -> bool:
    """Whether `subject` is the file or lies in the folder that `rule` names. A relative rule stays in the workspace."""
    named = PurePath(os.path.normpath(_expand(rule)))
    if named.is_absolute() != PurePath(subject).is_absolute():
        return False
    return PurePath(subject).is_relative_to(named) or (
        named.is_absolute() and PurePath(subject).is_relative_to(_real(Path(named)))
    )


def _expand(path: str) -> str:
    return os.path.expanduser(path) if path.partition("/")[0] == "~" else path  # noqa: PTH111


def _real(path: Path) -> Path:
    # Unlike Path.resolve, this does not raise on a loop of links.
    return Path(os.path.realpath(path))
