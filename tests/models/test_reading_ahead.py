"""The embedded engine reads an agent's instructions before the first message, and keeps them for its next start."""

import os

import pytest

from berry_tui.models.engine import saved_prompts
from berry_tui.models.engine.saved_prompts import SavedPrompts
from berry_tui.models.engine.weights import TINY
from berry_tui.protocol.events import Replied
from tests.support.harness import PORTS
from tests.support.processes import until


@pytest.fixture
def model(tmp_path):
    (path := tmp_path / "my.gguf").write_bytes(b"weights")
    return path


def save(folder, model, tokens, content=b"state"):
    saved = SavedPrompts(folder, model, ())
    (folder / (name := saved.begin())).write_bytes(content)
    saved.keep(name, tokens)
    saved.discard(name)
    return saved


def test_a_file_is_used_only_whole_and_with_the_same_model(workspace, model):
    saved = save(workspace, model, [1])
    first = saved.best_for([1])
    save(workspace, model, [2])
    assert saved.best_for([1]) == first != saved.best_for([2])
    assert SavedPrompts(workspace, model, "other settings").best_for([1]) == ""

    (workspace / first).write_bytes(b"sta")
    assert (saved.best_for([1]) == first, saved.has([1]), saved.has([2])) == (False, False, True)
    model.write_bytes(b"other weights")
    assert SavedPrompts(workspace, model, ()).best_for([2]) == ""


def test_the_files_are_bounded(workspace, model, monkeypatch):
    (workspace / "left.part").touch()
    os.utime(workspace / "left.part", (0, 0))
    for number in range(20):
        saved = save(workspace, model, [number])
    assert len(list(workspace.iterdir())) == saved_prompts.MOST_FILES
    monkeypatch.setattr(saved_prompts, "MOST_BYTES", 12)
    save(workspace, model, [20], b"x" * 13)
    save(workspace, model, [21])
    assert (len(list(workspace.iterdir())), saved.has([20])) == (2, False)


@pytest.mark.timeout(900)
async def test_the_real_engine_reads_them_once(tiny_in_the_home, berry, home, monkeypatch):
    monkeypatch.setattr("tests.support.harness.PATIENCE_SECONDS", 120)
    berry.routines(talk={"port": PORTS, "body": "Be kind and brief. " * 25, "model": {"max_output_tokens": 2}})
    folder = home.folder("prompts")

    async def cached_tokens():
        await berry.say("Hello")
        tokens = berry.events(Replied)[0].usage.cached_tokens
        await berry.stop()
        return tokens

    await berry.chat("talk", model=TINY.name)
    await until(lambda: list(folder.glob("*-*-*")), 120)
    [file] = folder.iterdir()
    written = file.stat()
    assert (written.st_mode & 0o777, await cached_tokens() > 100) == (0o600, True)

    await berry.chat("talk", model=TINY.name)
    assert (await cached_tokens() > 100, file.stat().st_ino) == (True, written.st_ino)

    os.truncate(file, written.st_size // 2)
    await berry.chat("talk", model=TINY.name)
    assert await cached_tokens() > 100
    assert [path.stat().st_size for path in folder.iterdir()] == [written.st_size]
