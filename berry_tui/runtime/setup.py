"""What a session takes from outside its journal: its environment, configuration, workspace and models."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec.structs import asdict, replace

from berry_tui.base.config import Config, load_config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.key_variables import secret_names
from berry_tui.base.needs import ModelNeed
from berry_tui.base.paths import lies_in
from berry_tui.base.problem import Problem
from berry_tui.language.routine import Routine
from berry_tui.models.catalog import Catalog
from berry_tui.models.connection import Connection
from berry_tui.models.pool import Models
from berry_tui.models.scripted import ReplyScript
from berry_tui.protocol.events import Configured, Replied
from berry_tui.protocol.frames import Progress
from berry_tui.protocol.values import Mode, Settings
from berry_tui.runtime.access.own_programs import own_programs
from berry_tui.runtime.access.sandboxing import Sandboxing
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.environments import Vault
from berry_tui.runtime.ledger import Ledger
from berry_tui.store.environments import StoredEnvironment, keep_environment
from berry_tui.tools.copies.places import copies_of
from berry_tui.tools.hooks.finding import of_person
from berry_tui.tools.hooks.hook import Found
from berry_tui.tools.sandbox.service import Sandboxes
from berry_tui.tools.scope import Policy, Scope
from berry_tui.tools.workspace import Guard

EDITS = ("files.write", "files.edit", "files.move", "files.delete", "files.merge")
MOST_ADDED_FOLDERS = 6
"""With the workspace, they must fit among the folders that `tools.tracking` keeps an index of."""

_path: Callable[[str], Path] = lru_cache(maxsize=256)(Path)


class Setup:
    """Gives the configuration and the rules as they are on disk now. It keeps the models until `refresh`."""

    def __init__(
        self,
        home: Home,
        journal: Ledger,
        models: Models,
        vault: Vault,
        sandboxes: Sandboxes,
        opened_with: StoredEnvironment | None,
    ) -> None:
        self.home = home
        self.sandboxing = Sandboxing(home, journal, sandboxes)
        self._journal = journal
        self._state = journal.state
        self._copies = copies_of(home, journal.state.id)
        self._models = models
        self._vault = vault
        self._stored = opened_with
        """None for a session from before environments were stored, which has this process's until it is opened."""
        self._environment: Environment | None = None
        self._config = Config()
        self._keys = secret_names(self._config)
        self._broken: Problem | None = None
        self._workspace: Workspace | None = None
        self._script: ReplyScript | None = None
        self._catalog: Catalog | None = None
        self._programs: tuple[tuple[str, ...], ...] | None = None
        self._hooks: Found | None = None
        self.has_hooks = True
        """False for a test case, which must give the same result for everyone."""
        self._small: dict[ModelNeed | None, bool] = {}
        journal.on_stored = self._session_stored

    @property
    def settings(self) -> Settings:
        return self._state.settings

    @property
    def config(self) -> Config:
        """The configuration or, while its file is broken, the last good one. `refresh` and `scope` report the fault."""
        try:
            config, self._broken = load_config(self.home), None
        except Failure as failure:
            self._broken = failure.problem
        else:
            if config is not self._config:
                self._config, self._keys = config, secret_names(config)
                self._programs = self._hooks = None
        return self._config

    @property
    def usual_mode(self) -> Mode:
        """A broken configuration may have named a stricter one than the default."""
        mode = self.config.permissions.mode
        return "ask" if self._broken else mode

    @property
    def workspace(self) -> Workspace:
        folder = _path(self._state.settings.folder)
        if not (self._workspace and self._workspace.is_current(folder)):
            self._workspace = Workspace(self.home, folder, self._current_environment().variables)
            self._programs = self._hooks = None
        return self._workspace

    @property
    def hooks(self) -> Found:
        """It reads no file again until `scope` finds one changed, or until `forget_hooks`."""
        if not self.has_hooks:
            return Found()
        if self._hooks is None:
            own = of_person(
                self.home, self.config, self._current_environment().variables, _path(self._state.settings.folder)
            )
            try:
                self._hooks = own + self.workspace.hooks
            except Failure as failure:  # Calls wait for that file, and must then meet its hooks.
                return own + Found(warnings=[failure.message])
        return self._hooks

    def forget_hooks(self) -> None:
        self._hooks = None

    def scope(self) -> Scope:
        """The scope that a run of this session has now."""
        settings, own, unreadable = self._state.settings, self.config.permissions, self._broken
        allow = (*EDITS * (settings.mode == "accept-edits"), *own.allow, *settings.grants, *self._state.grants)
        deny, folder = own.deny, _path(settings.folder)
        has_sandbox = self.sandboxing.is_proven(folder)
        try:
            brought = self.workspace.permissions
            allow, deny = allow + brought.allow, deny + brought.deny
            if has_sandbox and self._programs is None:
                self._programs = own_programs(self.home, self.config, self.workspace, settings, self.hooks)
        except Failure as failure:
            unreadable = unreadable or failure.problem
        programs = self._programs or ()
        mode = settings.mode or "ask"
        policy = Policy(mode, allow, deny, unreadable=unreadable, has_sandbox=has_sandbox, programs=programs)
        added = tuple(map(_path, settings.added_folders))
        return Scope(folder, self._current_environment(), policy, added=added, copies=self._copies)

    def is_untrusted(self, agent: Routine) -> bool:
        """Whether an agent is the folder's own, and the person has not trusted the folder."""
        own = os.path.realpath(f"{self._state.settings.folder}/.berry/agents")
        if not lies_in(agent.scope.partition("#")[0], own):
            return False
        with suppress(Failure):
            return not self.workspace.agents_first
        return True

    def refresh(self) -> None:
        """Look for agents and models afresh, and fail if one of the person's files is broken."""
        self._workspace = self._hooks = None
        self.forget_models()
        if problem := self.scope().policy.unreadable:
            raise Failure.of(problem)

    def check_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            raise Failure(
                "no_folder",
                f"The session's folder, {folder}, is gone. If it has moved, point the session at it with "
                f"/folder PATH or 'berry sessions move {self._state.id} PATH'.",
            )

    def check_addable(self, folder: str, count: int) -> None:
        """`count` is how many others have been added."""
        from berry_tui.tools.sandbox.obstacles import too_wide

        if not (Path(folder).is_absolute() and os.path.isdir(folder)):  # noqa: PTH112 - This one never raises.
            raise Failure("usage", f"{folder} is not a folder. Check the path.")
        if count >= MOST_ADDED_FOLDERS:
            raise Failure("too_large", f"Up to {MOST_ADDED_FOLDERS} folders can be added. Add one that holds several.")
        scope = self.scope().without_sandbox()
        why = too_wide(folder, scope, self.home) or "may hold secrets" * Guard(scope, self.home).locate(folder).secret
        if why:
            raise Failure("usage", f"{folder} cannot be added: it {why}. Add a project's folder.")

    def configure(self, given: Settings) -> None:
        """Take the values that are set. The folder stays, and a model takes the place of scripted replies."""
        current = self._state.settings
        changes = {name: value for name, value in asdict(given).items() if value and name != "former_folders"}
        changes |= {"folder": current.folder or given.folder, "limits": current.limits | given.limits}
        added = list(current.added_folders)
        # A new chat takes over the last one's folders, of which one may have gone.
        for folder in filter(os.path.isdir, given.added_folders):
            if (real := os.path.realpath(folder)) not in added:
                self.check_addable(folder, len(added))
                added.append(real)
        changes["added_folders"] = tuple(added)
        changes["before_plan"] = current.before_plan
        if current.planning and given.mode:  # It holds once the plan is approved.
            changes["before_plan"] = changes.pop("mode")
        if given.model:
            changes["replies"] = given.replies
        settings = replace(current, **changes)
        if settings.replies != current.replies:  # First, so that a broken script refuses the settings.
            self._script = ReplyScript.load(Path(settings.replies)) if settings.replies else None
        if settings.mode != current.mode:
            self.sandboxing.look_again()
        self.forget_models()
        if settings != current and self._state.seq:
            self._journal.record(Configured(settings))
        self._state.settings = settings

    def open_with(self, variables: Mapping[str, str]) -> None:
        """Replace the session's environment."""
        self.config  # noqa: B018 - It names the variables that hold keys.
        # A broken file names none, so what was secret stays so.
        keys = self._keys.union(self._stored.digests) if self._broken and self._stored else self._keys
        self._replace_environment(self._vault.take(variables, keys))

    def secrets_arrived(self) -> bool:
        """Look again for missing secrets. Says whether any was missing."""
        if missed := bool(self._environment and self._environment.missing):
            self._environment = self._catalog = None
        return missed

    def _current_environment(self) -> Environment:
        if not self._environment or self._environment.keys is not self._keys:
            stored = self._stored or self._vault.take(os.environ, self._keys)
            if self._stored and not self._keys.isdisjoint(name for name, value in stored.plain.items() if value):
                # The configuration has come to read a key from a variable that was stored as it is.
                hidden = self._vault.take(stored.plain, self._keys)
                self._replace_environment(stored := StoredEnvironment(hidden.plain, stored.digests | hidden.digests))
            self._environment = self._vault.open(stored, self._keys)
        return self._environment

    def _replace_environment(self, stored: StoredEnvironment) -> None:
        if stored != self._stored:
            self._stored, self._environment, self._catalog = stored, None, None
            self._store_environment()

    def _session_stored(self) -> None:
        self._store_environment()
        if why := self.sandboxing.take_untold():
            self._journal.notice(why)

    def _store_environment(self) -> None:
        if self._stored and self._state.seq:
            keep_environment(self._journal.database, self._state.id, self._stored)

    @property
    def script(self) -> ReplyScript | None:
        if self._script is None and (replies := self._state.settings.replies):
            self._script = ReplyScript.load(Path(replies))
        return self._script

    async def go_on_with_script(self) -> None:
        """Before a message to a chat that was put away: the replies that it has had from this file stay used."""
        if self._script or not (self._state.chat and (replies := self._state.settings.replies)):
            return
        with suppress(Failure, OSError):  # The turn says what is wrong with the file.
            written, script = Path(replies).stat().st_mtime, ReplyScript.load(Path(replies))
            async for event in self._journal.history.since(1, "kind = 'replied'"):
                if isinstance(event, Replied) and event.at > written:
                    script.skip(event.opaque)
            self._script = self._script or script

    def use_script(self, script: ReplyScript) -> None:
        self._script, self._catalog = script, None

    def forget_models(self) -> None:
        self._catalog = None

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            config, environment = self.config, self._current_environment()
            if self._broken:
                raise Failure.of(self._broken)
            self._catalog = self._models.catalog(
                config,
                environment.variables,
                missing=environment.missing,
                model=self._state.settings.model,
                script=self.script,
                progress=lambda label, done, total: self._journal.tell(Progress(label, done, total)),
            )
        return self._catalog

    async def select(self, need: ModelNeed | None = None) -> Connection:
        """The first of the person's models that meets `need` or, without one, their current model."""
        connection = await (self.catalog.select(need) if need else self.catalog.current())
        self._small[need] = connection.info.small
        return connection

    def is_small(self, need: ModelNeed) -> bool:
        """Whether the model that was last selected for `need` is small. Every run selects before it starts."""
        return self._small.get(need, False)
