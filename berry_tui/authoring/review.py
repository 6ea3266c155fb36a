"""The build as its author wants it: with the mistakes that a run would meet, and what this computer lacks."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from berry_tui.base.config import Config, load_config
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.language.mistakes import Mistakes
from berry_tui.language.notes import suggest
from berry_tui.language.resolver import Resolver
from berry_tui.language.sources import Sources
from berry_tui.models.engine.weights import KNOWN, own_file
from berry_tui.models.providers.presets import HOSTED, LOCAL
from berry_tui.runtime.access.trust import Workspace
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.linking import MCP_PREFIX
from berry_tui.runtime.mcp import EVERY_SERVER, declared_servers, split_name
from berry_tui.runtime.services import open_sources
from berry_tui.scripts.checkers import CHECKERS
from berry_tui.tools.mcp.entries import declared_in


def reviewing_sources(home: Home, workspace: Path, folders: Sequence[Path]) -> Sources:
    def review(resolver: Resolver) -> None:
        Mistakes(resolver, ALL_TOOLS, CHECKERS["javascript"]).find()
        computer = _Computer(home, workspace)
        for file in (unit.file for unit in resolver.units.values() if unit.file.kind != "prompt"):
            model = file.header.get("model", {})
            if (
                model.get("provider")
                and model.get("id")
                and (why := computer.lacks_model(model["provider"], model["id"]))
            ):
                resolver.warnings.append(file.note(("model",), why))
            for index, name, _ in file.tools:
                if name.startswith(MCP_PREFIX) and name != EVERY_SERVER and (why := computer.lacks_server(name)):
                    resolver.warnings.append(file.note(("tools", index), why))

    sources = open_sources(home, tuple(folders), ALL_TOOLS)
    sources.review = review
    return sources


class _Computer:
    """What is set up here, as far as files and variables tell. No server is asked."""

    def __init__(self, home: Home, workspace: Path) -> None:
        self._home = home
        self._workspace = workspace

    def lacks_model(self, provider: str, id: str) -> str:
        name, config = f"{provider}/{id}", self._config
        if weights := KNOWN.get(name):
            return "" if weights.present(self._home) else f"{name} is not downloaded; run 'berry models use {name}'"
        if provider == "local":
            try:
                own_file(name, os.environ)
            except Failure as failure:
                return failure.message
        elif provider in config.providers or provider in LOCAL or ":" in provider:
            pass
        elif not (preset := HOSTED.get(provider)):
            fix = suggest(provider, [*config.providers, *HOSTED, *LOCAL], f"add [providers.{provider}] to config.toml")
            return f"this computer has no provider '{provider}' for {name}; {fix}"
        elif not any(map(os.environ.get, preset.key_variables)):
            return f"{name} has no key on this computer; set {preset.key_variables[0]}"
        return ""

    def lacks_server(self, tool: str) -> str:
        server = split_name(tool)[0]
        if server in self._servers:
            return ""
        fix = suggest(server, self._servers, "declare it in mcp.json")
        return f"this computer has no MCP server '{server}' for {tool}; {fix}"

    @cached_property
    def _config(self) -> Config:
        try:
            return load_config(self._home)
        except Failure:  # A build does not depend on it, and every run reports it.
            return Config()

    @cached_property
    def _servers(self) -> set[str]:
        try:
            own = Workspace(self._home, self._workspace)
        except Failure:
            return set(declared_in(self._home.settings / "mcp.json").entries)
        return {*declared_servers(self._home, own, self._workspace)[0], *own.waiting_servers}
