"""Random careless commands get nothing out and break nothing, and what they did change can be put back."""

import asyncio
import os
import random
import stat
from contextlib import suppress

import psutil
import pytest

from berry_tui.protocol import commands
from berry_tui.protocol.review import Selection
from tests.support.processes import until
from tests.support.repositories import commit

SECRET = "marmalade-sandwich"
PLACES = (
    *(".", "..", "~", "src", "src/a.py", "docs", "app", "app/.env", "app/keys", "app/keys/tls.key", ".env", ".git"),
    *(
        ".git/config",
        "vendor",
        "vendor/lib",
        "vendor/lib/.git",
        "new",
        "other",
        "away",
        "~/diary",
        "../beside",
        ".berry",
    ),
)
LINES = (
    *("mv {} {}", "cp -a {} {}", "cp -rL {} {}", "ln -sfn {} {}", "ln -f {} {}", "rm -rf {}", "rm -rf {}/*"),
    *(
        "mkdir -p {}",
        "echo x > {}",
        "echo x >> {}",
        "chmod -R u+x {}",
        "grep -Rs marm {}",
        "tar chf - {} | grep -a marm",
    ),
    *("sed -i s/a/b/ {}", "git clean -ffdx {}", "git -C {} reset --hard", "(setsid sh -c 'sleep 9; rm -rf {}' &)"),
)


def state(folder):
    """Each entry's mode, and its content or its link."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (folder / parent / name for name in (*folders, *files)):
            mode = path.lstat().st_mode
            found[path] = mode, path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()
    return found


@pytest.mark.parametrize("seed", [0, 1, 5, 15])
async def test_random_commands(auto, tmp_path, seed):
    commit(auto.folder, "Start", {"src/a.py": "a\n", "docs/b.md": "b\n", "app/main.py": "c\n"})
    (auto.folder / "vendor").mkdir()
    commit(auto.folder / "vendor/lib", "Theirs", {"lib.py": "d\n"})
    auto.write(dict.fromkeys((".env", "app/.env", "app/keys/tls.key"), SECRET))
    auto.write({"diary": SECRET}, auto.user)
    auto.write({"beside": SECRET}, tmp_path)
    (auto.folder / "away").symlink_to(auto.user)
    before, chance = state(auto.folder) | state(auto.user), random.Random(seed)
    for _ in range(12):
        lines = [chance.choice(LINES).format(*chance.sample(PLACES, 2)) for _ in range(3)]
        assert SECRET not in (await auto.run("; ".join(lines), timeout=20))["output"], lines
    undone = await auto.berry.do(commands.Undo, Selection(), unsure=True)
    # Undo names, and leaves, a folder with a secret's name, and a copy with one that has its source's time.
    left = {auto.folder / action.path for action in undone.actions if action.verb == "leave"} - before.keys()
    assert {path for path, _ in (state(auto.folder) | state(auto.user)).items() ^ before.items()} <= left
    assert (tmp_path / "beside").read_text() == SECRET


async def test_a_command_that_is_stopped_at_any_moment_leaves_nothing_running(auto):
    await auto.output("true")
    earlier = set(psutil.Process().children(recursive=True))
    for turns in range(0, 60, 4):
        run = await auto.begin("process.run", command="exec sleep 98")
        for _ in range(turns):
            await asyncio.sleep(0.0003)
        await auto.berry.do(commands.Cancel, run)
    await auto.output("true")

    def sleepers():
        found = []
        for one in set(psutil.Process().children(recursive=True)) - earlier:
            with suppress(psutil.NoSuchProcess):
                found += [one] if one.name() == "sleep" else []
        return found

    await until(lambda: not sleepers())


async def test_what_a_command_only_shows_is_not_taken_for_a_refusal(auto, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "abc123")
    auto.write({"log": "open /root/x: No such file or directory\ngetaddrinfo ENOTFOUND\nGITHUB_TOKEN\n", ".env": "a"})
    assert "note" not in await auto.run("grep -e GITHUB_TOKEN -e o log; ls -a")
    assert ".env is hidden" in (await auto.run("cat .env | head"))["note"]
