"""Finding the files that were only moved: one path is gone, and a new one holds just what it held."""

from collections.abc import Hashable, Sequence

from berry_tui.tools.tracking.present import Present
from berry_tui.tools.tracking.records import Change
from berry_tui.tools.tracking.reverting import Reverted, revert_all
from berry_tui.tools.tracking.versions import Version


def with_renames(found: Sequence[Reverted]) -> list[tuple[Reverted | None, Reverted]]:
    """Each path, after the one that it was renamed from, if any. That one is not listed by itself."""
    formers = _formers(found)
    gone = {former.path for former in formers.values()}
    return [(formers.get(one.path), one) for one in found if one.path not in gone]


def with_other_names(present: Present, paths: set[str], changes: Sequence[Change]) -> set[str]:
    """`paths`, and the other name of each that `changes` have renamed. Taking back one alone would lose the file."""
    contents = {content for change in changes if change.path in paths for content in _contents(change)}
    alike = {change.path for change in changes if not contents.isdisjoint(_contents(change))}
    if alike <= paths:
        return paths
    formers = _formers(revert_all(present, [change for change in changes if change.path in alike]))
    pairs = ({path, former.path} for path, former in formers.items())
    return paths.union(*(pair for pair in pairs if pair & paths))


def _formers(found: Sequence[Reverted]) -> dict[str, Reverted]:
    """By the new path of each renamed file, its old one. Among equal files, those that kept their last name pair up."""
    removed = {one.path: (one, one.target) for one in found if one.target and not (one.now or one.stuck)}
    added = {one.path: one.now for one in found if one.now and not (one.target or one.stuck)}
    formers = {}
    for by_name in (True, False):
        waiting: dict[Hashable, list[Reverted]] = {}
        for path, (one, version) in reversed(removed.items()):
            waiting.setdefault((_content(version), by_name and path.rpartition("/")[2]), []).append(one)
        for path, version in added.items():
            equal = waiting.get((_content(version), by_name and path.rpartition("/")[2]))
            if equal and path not in formers and version.kind != "folder":
                formers[path], _ = removed.pop(equal.pop().path)
    return formers


def _contents(change: Change) -> list[Hashable]:
    return [_content(version) for version in (change.before, change.after) if version]


def _content(version: Version) -> Hashable:
    """Empty files are all alike, so only the same one counts, as for a file that Berry has not read."""
    return version.mode, (version.kind, version.digest) if version.has_content and version.size else version.identity
