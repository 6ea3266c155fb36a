"""A chat with an agent that has the file and process tools, and ways to declare hooks for it."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from berry_tui.protocol.events import Noted
from berry_tui.runtime.access.trust import Workspace
from tests.support.harness import PORTS
from tests.support.sandboxes import TOOLS, auto, bubblewrap  # noqa: F401 - Two are fixtures.


class Rig:
    def __init__(self, berry):
        self.berry, self.folder = berry, berry.workspace
        self.log = berry.workspace.parent / "log"
        self.logging = f"cat >> {self.log}"
        """A command that keeps what it is told."""
        berry.routines(lead={"tools": list(TOOLS), "port": PORTS})

    @staticmethod
    def settings(**events):
        """Claude Code's settings. Each event has a command, a handler, or a list of (matcher, either)."""

        def group(matcher, one):
            return {
                "matcher": matcher,
                "hooks": [{"type": "command", **({"command": one} if type(one) is str else one)}],
            }

        groups = {name: given if isinstance(given, list) else [("", given)] for name, given in events.items()}
        return json.dumps({"hooks": {name: [group(*pair) for pair in pairs] for name, pairs in groups.items()}})

    def write(self, path, text):
        (path := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def own(self, **events):
        return self.write(Path(os.environ["HOME"], ".claude/settings.json"), self.settings(**events))

    def brought(self, trusted=True, **events):
        self.write(".claude/settings.json", self.settings(**events))
        if trusted:
            self.trust()

    def trust(self):
        Workspace(self.berry.home, self.folder).trust()

    def configure(self, *hooks):
        tables = (
            "[[hooks]]\n" + "".join(f"{key} = {json.dumps(one)}\n" for key, one in hook.items()) for hook in hooks
        )
        self.write(self.berry.home.config_file, "\n".join(tables))

    @staticmethod
    def answering(**answer):
        return f"echo {shlex.quote(json.dumps(answer))}"

    @staticmethod
    def python(statements):
        """A command in which `told` is what it reads."""
        return shlex.join([sys.executable, "-Sc", f"import json, sys; told = json.load(sys.stdin)\n{statements}"])

    async def open(self, *replies, **settings):
        self.berry.replies(lead=replies)
        await self.berry.chat("lead", **{"grants": ("files.*", "process.*"), **settings})

    async def turn(self, *replies, **settings):
        await self.open(*replies, **settings)
        await self.berry.say("go")

    @property
    def logged(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()] if self.log.exists() else []

    @property
    def told(self):
        return self.berry.told("lead")

    @property
    def notices(self):
        return "\n".join(event.text for event in self.berry.events(Noted))


@pytest.fixture
def rig(berry, monkeypatch, tmp_path):
    (user := tmp_path / "user").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(user))
    return Rig(berry)
