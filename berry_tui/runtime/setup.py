"""What a session takes from outside its journal: its environment, configuration, workspace and models."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from berry_tui.base.config import Config, Permissions, load_config
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import remember_keys, secret_names
from berry_tui.models.catalog import Catalog
from berry_tui.models.scripted import ReplyScript
from berry_tui.protocol.frames import Progress
from berry_tui.protocol.values import Settings
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.services import Services
from berry_tui.store.journal import Journal
from berry_tui.tools.scope import Policy, Scope


class Setup:
    """Each part is read when it is first needed, and kept until `refresh`."""

    def __init__(self, services: Services, journal: Journal) -> None:
        self._services = services
        self._journal = journal
        self.environment: Mapping[str, str] = os.environ
        """With its keys. A child gets `child_environment`."""
        self._script: ReplyScript | None = None
        self._config: Config | None = None
        self._workspace: Workspace | None = None
        self._catalog: Catalog | None = None

    def refresh(self) -> None:
        """Read the files again. If they are broken, running work keeps what it has."""
        self._config, self._workspace, self._catalog = load_config(self._services.home), self._read_workspace(), None
        self._keys()

    def use_environment(self, environment: Mapping[str, str]) -> None:
        if environment is not self.environment:
            self.environment, self._catalog = environment, None
        with suppress(Failure):  # A broken configuration is reported to whatever needs it.
            self._keys()

    def use_settings(self, settings: Settings) -> None:
        """Called before they replace the session's own, so that a broken script refuses them."""
        if settings.replies != self._journal.state.settings.replies:
            self._script = ReplyScript.load(Path(settings.replies)) if settings.replies else None
        self._catalog = None

    def child_environment(self) -> dict[str, str]:
        self._keys()
        return dict(self.scope.environment.for_children)

    @property
    def scope(self) -> Scope:
        policy = Policy(self._journal.state.settings.mode or "ask", self.permissions.allow, self.permissions.deny)
        return Scope(self.folder, Environment(self.environment, secret_names(self.config)), policy)

    def _keys(self) -> None:
        remember_keys(self.config, self.environment)

    @property
    def folder(self) -> Path:
        return Path(self._journal.state.settings.folder)

    @property
    def config(self) -> Config:
        if self._config is None:
            self._config = load_config(self._services.home)
        return self._config

    @property
    def workspace(self) -> Workspace:
        if self._workspace is None:
            self._workspace = self._read_workspace()
        return self._workspace

    def _read_workspace(self) -> Workspace:
        return Workspace(self._services.home, self.folder)

    @property
    def permissions(self) -> Permissions:
        own, brought = self.config.permissions, self.workspace.permissions
        return Permissions(own.allow + brought.allow, own.deny + brought.deny)

    @property
    def script(self) -> ReplyScript | None:
        if self._script is None and (replies := self._journal.state.settings.replies):
            self._script = ReplyScript.load(Path(replies))
        return self._script

    def use_script(self, script: ReplyScript) -> None:
        self._script, self._catalog = script, None

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self._catalog = self._services.models.catalog(
                self.config,
                self.environment,
                model=self._journal.state.settings.model,
                script=self.script,
                progress=lambda label, done, total: self._journal.tell(Progress(label, done, total)),
            )
        return self._catalog
