"""The files of a repository that a command sees in place of the real ones.

Git fails on a tracked file that it cannot open, and reports one that it cannot see as deleted, with its old content.
So the index that it gets has those files marked as unchanged. The configuration that it gets holds no credential.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.git import git
from berry_tui.base.kept import kept_text, stamp
from berry_tui.base.paths import above, lies_in
from berry_tui.base.repository import repository_of, stores_of
from berry_tui.base.secrets import secret_parts
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.settings_copies import without_credentials
from berry_tui.tools.scope import Scope


class GitViews:
    def __init__(self, map: Map) -> None:
        self._map = map
        self._known: dict[str, tuple[object, str]] = {}
        """For each real file: what its view was made from, and the view, or "" if it needs none."""

    async def replacements(self, scope: Scope, covers: Covers) -> dict[str, str]:
        workspace = self._map.projects[0]
        enclosing = [f"{top}/.git"] if (top := repository_of(Path(workspace))) else []
        found = {}
        for dot_git in {*covers.repositories, *enclosing}:
            stores, folder = stores_of(dot_git), os.path.dirname(dot_git)
            if self._map.reach(stores[0]) == "hidden":
                continue
            with suppress(OSError, Failure):  # Then Git itself says what it cannot do.
                config, index = f"{stores[-1]}/config", f"{stores[0]}/index"
                found[config] = self._config(config)
                hidden = frozenset(path for path in covers.hidden if lies_in(path, folder))
                if hidden or self._map.reach(folder) == "hidden":
                    found[index] = await self._index(scope, folder, index, hidden)
        return {path: view for path, view in found.items() if view}

    def _new_view(self, path: str) -> str:
        """A path for a file's next view. The last view is removed, but a running command keeps its mount of it."""
        if old := self._known.pop(path, (None, ""))[1]:
            Path(old).unlink(missing_ok=True)
        return f"{self._map.own.views}/{os.urandom(8).hex()}"

    def close(self) -> None:
        for path in list(self._known):
            self._new_view(path)

    def _config(self, path: str) -> str:
        if (text := kept_text(path)) != self._known.get(path, (None,))[0]:
            view = ""
            if secret_parts("", text):
                Path(view := self._new_view(path)).write_text(without_credentials(text), "utf-8", "surrogateescape")
            self._known[path] = text, view
        return self._known[path][1]

    async def _index(self, scope: Scope, folder: str, path: str, hidden: frozenset[str]) -> str:
        if (source := (stamp(path), hidden)) == self._known.get(path, (None,))[0]:
            return self._known[path][1]

        def unseen(file: str) -> bool:
            return not hidden.isdisjoint((file, *above(file))) or not file.startswith(projects)

        projects, variables, view = tuple(f"{one}/" for one in self._map.projects), scope.environment.variables, ""
        tracked = (await git(Path(folder), "ls-files", "-z", environment=variables)).data.split(b"\0")[:-1]
        if marked := [name for name in tracked if unseen(f"{folder}/{os.fsdecode(name)}")]:
            shutil.copy2(path, view := self._new_view(path))
            given, names = {"GIT_INDEX_FILE": view}, b"\0".join(marked)
            # With only the first, `git grep` prints the index's copy. A sparse checkout clears the second.
            for mark in ("--assume-unchanged", "--skip-worktree"):
                arguments = ("update-index", "--no-split-index", mark, "-z", "--stdin")
                await git(Path(folder), *arguments, environment=variables, input=names, variables=given)
        self._known[path] = source, view
        return view
