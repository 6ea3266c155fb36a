"""A real ntfy server on loopback, and what its app does with a topic."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.network import free_port
from tests.support.processes import eventually

NTFY = shutil.which("ntfy") or shutil.which("ntfy", path=Path(sys.prefix, "ntfy/bin"))


class NtfyServer:
    def __init__(self, folder):
        self._address = f"127.0.0.1:{free_port()}"
        self.url, self.topic = f"http://{self._address}", ""
        self._folder, self._http = folder, httpx.Client(base_url=self.url, trust_env=False, verify=False)
        folder.mkdir()
        settings = f"listen-http: {self._address}\nbase-url: {self.url}\ncache-file: {folder}/cache.db\n"
        (folder / "server.yml").write_text(f"{settings}visitor-request-limit-exempt-hosts: 127.0.0.1\n")
        self.start()

    def start(self):
        command = [NTFY, "serve", "--config", self._folder / "server.yml"]
        self._process = subprocess.Popen(command, env={"HOME": self._folder}, stderr=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _answers(self):
        with suppress(httpx.TransportError):
            return self._http.get("/v1/health").is_success

    def events(self):
        return [json.loads(line) for line in self._http.get(f"/{self.topic}/json?poll=1").text.splitlines()]

    def told(self, words=""):
        """Berry's notifications that hold these words."""
        own = [one for one in self.events() if "berry" in one.get("tags", ())]
        return [one for one in own if words in f"{one['title']}\n{one['message']}"]

    def wait_for(self, words):
        eventually(lambda: self.told(words))
        return self.told(words)[-1]

    def press(self, notification, label, change=lambda body: body):
        (action,) = [one for one in notification["actions"] if one["label"] == label]
        self._http.post(action["url"], content=change(action["body"])).raise_for_status()

    def write(self, text):
        self._http.post(f"/{self.topic}", content=text).raise_for_status()


@pytest.fixture
def ntfy(tmp_path):
    if not NTFY:
        pytest.skip("ntfy is not installed")
    server = NtfyServer(tmp_path / "ntfy")
    yield server
    server.stop()
