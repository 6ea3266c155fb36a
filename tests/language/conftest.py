import json
from pathlib import Path

import pytest

from berry_tui.base.failure import Failure
from berry_tui.language.sources import Sources


class Folder:
    """A folder of sources, with one long-lived `Sources` over it."""

    def __init__(self, path: Path, *others, checkers=None):
        self.path = path
        self.host_tools = set()
        path.mkdir(parents=True, exist_ok=True)
        self.sources = Sources(
            [path, *(other.path for other in others)],
            libraries=path.parent / ".libraries",
            checkers=checkers or {},
            host_tools=self.host_tools,
        )

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def content(self, name, body="Text.", header="", *, under="."):
        """`header` starts on line 4."""
        text = f"---\nname: {name}\ndescription: About {name}.\n{header}\n---\n{body}\n"
        return self.write(f"{under}/{name.rpartition('.')[2]}.md", text)

    def generator(self, name, header="", body="Work.", **where):
        """`header` starts on line 5; with one line of it, the body starts on line 7."""
        return self.content(name, body, f"model: {{}}\n{header}", **where)

    def classifier(self, name, header="", body="Decide."):
        return self.content(name, body, f"model: {{select: {{operation: classification}}}}\n{header}")

    def code(self, name, header="", body="export default () => 1"):
        return self.content(name, body, f"language: javascript\n{header}")

    def manifest(self, name="kit", *, under=".", **berry):
        manifest = {"name": name, "version": "1.0.0", "extensions": {"ai.strawberry.berry": berry}}
        return self.write(f"{under}/plugin.json", json.dumps(manifest, indent=2))

    def build(self, entry=None):
        return self.sources.build(entry) if entry else self.sources.build_tree(self.path)

    def routine(self, name):
        build = self.build(name)
        return build.routines[build.entry]

    def errors(self, entry=None, code="build"):
        with pytest.raises(Failure) as caught:
            self.build(entry)
        assert caught.value.code == code, caught.value.message
        return caught.value.message.replace(f"{self.path}/", "").split("\n")


@pytest.fixture
def make_folder(tmp_path):
    return lambda name, *others, **options: Folder(tmp_path / name, *others, **options)


@pytest.fixture
def folder(make_folder):
    return make_folder("agents")
