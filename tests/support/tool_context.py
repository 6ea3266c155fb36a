"""Calls host tools the way the runtime does, without a runtime."""

import os

from jsonschema import validate

from berry_tui.tools.registry import HOST_TOOLS


class Session:
    def __init__(self, folder, home):
        self.folder = folder
        self.home = home
        self.environment = {"PATH": os.environ["PATH"], "GREETING": "hello"}
        self.memory = {}
        self.notes = []

    async def note(self, note):
        self.notes.append(note)

    async def access(self, name, **input):
        validate(input, HOST_TOOLS[name].input)
        return await HOST_TOOLS[name].access(self, input)

    async def act(self, name, **input):
        return await HOST_TOOLS[name].act(self, input)

    async def call(self, name, **input):
        await self.access(name, **input)
        return await self.act(name, **input)
