"""The paths that deny rules for the file tools name. What a file tool may not read or change, a command may not."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase, translate
from itertools import islice

from berry_tui.base.paths import lies_in, real_path
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.workspace import with_user_folder

_MOST_MATCHES = 1000

Named = Callable[[str, re.Pattern[str]], Iterable[str]]
"""Gives the paths in a project, relative to it, that match a pattern."""


def denied_paths(rules: Iterable[str], map: Map, named: Named) -> dict[str, bool]:
    """Each with whether it may still be read."""
    found: dict[str, bool] = {}
    for tool, _, subject in (rule.partition(":") for rule in rules):
        readable = not fnmatchcase("files.read", tool)
        if subject.strip() and any(fnmatchcase(f"files.{one}", tool) for one in ("read", "write", "edit")):
            for path in _paths(with_user_folder(subject.lstrip().removeprefix("="), map.user_folder), map, named):
                found[path] = found.get(path, True) and readable
    return found


def _paths(subject: str, map: Map, named: Named) -> list[str]:
    whole = os.path.normpath(os.path.join(map.projects[0], subject))
    if "*" not in subject:
        return [f"{real_path(os.path.dirname(whole))}/{os.path.basename(whole)}"]
    paths = [whole.removesuffix("/*")] if whole.endswith("/*") else []
    for project in (project for project in map.projects if lies_in(whole, project)):
        pattern = re.compile(translate(whole[len(project) + 1 :]), re.IGNORECASE)
        return [*paths, *(f"{project}/{path}" for path in named(project, pattern))]
    return [*paths, *islice(glob.iglob(whole, include_hidden=True), _MOST_MATCHES)]
