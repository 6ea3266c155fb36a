"""Calls host tools the way the runtime does, without a runtime."""

import os

from jsonschema import validate

from berry_tui.base.config import Config
from berry_tui.base.environment import Environment
from berry_tui.tools.registry import HOST_TOOLS
from berry_tui.tools.rules import allows
from berry_tui.tools.scope import Policy, Scope


class Session:
    def __init__(self, folder, home):
        self.folder = folder
        self.home = home
        self.environment = {"PATH": os.environ["PATH"], "GREETING": "hello"}
        self.missing = frozenset()
        self.policy = Policy()
        self.config = Config()
        self.memory = {}
        self.by_model = False
        self.facts = {}
        self.notes = []
        self.seen = {}

    @property
    def scope(self):
        return Scope(self.folder, Environment(self.environment, missing=self.missing), self.policy)

    def saw(self, path, fingerprint):
        self.seen[path] = fingerprint

    async def last_seen(self, path):
        return self.seen.get(path, "")

    async def note(self, note):
        self.notes.append(note)

    def report(self, tail):
        self.tail = tail

    async def access(self, name, **input):
        validate(input, HOST_TOOLS[name].input)
        return await HOST_TOOLS[name].access(self, input)

    async def allowed(self, rules, name, **input):
        """Whether these rules let the call run unasked."""
        access = await self.access(name, **input)
        return not access.asks or allows(self, rules, HOST_TOOLS[name], access)

    async def act(self, name, **input):
        return await HOST_TOOLS[name].act(self, input)

    async def call(self, name, **input):
        await self.access(name, **input)
        return await self.act(name, **input)
