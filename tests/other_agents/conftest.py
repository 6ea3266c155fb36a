import json
import shlex
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).parents[1] / "support" / "acp_agent.py"


class Other:
    """A scripted agent, declared as `other`."""

    def __init__(self, home, folder):
        self.home, self.folder = home, folder
        self.command = shlex.join([sys.executable, "-S", str(PROGRAM), str(folder)])
        folder.mkdir()

    def script(self, *turns, **abilities):
        (self.folder / "script.json").write_text(json.dumps({"turns": turns, **abilities}))
        if not self.home.config_file.exists():
            self.declare()

    def declare(self, keys="", before=""):
        value = f"{{command = {json.dumps(self.command)}, {keys}}}" if keys else json.dumps(self.command)
        self.home.config_file.parent.mkdir(parents=True, exist_ok=True)
        self.home.config_file.write_text(f"{before}\n[agents]\nother = {value}\n")

    def heard(self, method):
        file = self.folder / "heard.jsonl"
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        return [message for message in map(json.loads, lines) if message.get("method") == method]

    @property
    def prompts(self):
        return [message["params"]["prompt"][0]["text"] for message in self.heard("session/prompt")]

    @property
    def processes(self):
        return [message["pid"] for message in self.heard("initialize")]

    @property
    def answers(self):
        return [message["result"]["outcome"].get("optionId") for message in self.heard(None) if "result" in message]

    def let_go(self, file="go"):
        (self.folder / file).touch()


@pytest.fixture
def other(home, tmp_path):
    return Other(home, tmp_path / "other")
