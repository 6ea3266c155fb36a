"""What a command finds in a copy: its own code, the folder's packages, and Git."""

import os
import shutil
import subprocess
import sys

import pytest

from berry_tui.tools.copies import making
from tests.support.repositories import commit, run_git
from tests.support.sandboxes import why_no_sandbox


@pytest.fixture(params=["ask", "auto"])
def mode(request, tmp_path, monkeypatch):
    """The settings for commands that run as the person, and for those that run in the sandbox."""
    if request.param == "auto" and (why := why_no_sandbox()):
        pytest.skip(why)
    (user := tmp_path / "person").mkdir()
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("PATH", f"{sys.base_prefix}/bin:/usr/local/bin:/usr/bin:/bin")
    return {"mode": "auto", "grants": ()} if request.param == "auto" else {}


def install(team, environment, style):
    """Make a virtual environment with a package, and the folder's `src/app` installed for editing."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [site] = environment.glob("lib/*/site-packages")
    team.write({"src/app/__init__.py": "WHOSE = 'folder'\n"})
    finder = (
        f"import importlib.util, sys\nMAPPING = {{'app': '{team.folder}/src/app'}}\n"
        "class Finder:\n  def find_spec(name, *_):\n    if name in MAPPING:\n"
        "      return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')\n"
        "sys.meta_path.append(Finder)\n"
    )
    by_finder = {"__editable___app_finder.py": finder, "__editable__.app.pth": "import __editable___app_finder\n"}
    team.write({"dep.py": "N = 7\n"} | (by_finder if style == "finder" else {"app.pth": f"{team.folder}/src\n"}), site)
    team.write(
        {"check": f"#!{environment}/bin/python\nimport app, dep\nprint(app.WHOSE, dep.N)\n"}, environment / "bin"
    )
    (environment / "bin/check").chmod(0o755)


@pytest.mark.parametrize("style", ["path", "finder"])
@pytest.mark.parametrize("place", ["inside", "outside"])
async def test_python_imports_the_copys_code(team, mode, tmp_path, monkeypatch, style, place):
    install(team, environment := team.folder / ".venv" if place == "inside" else tmp_path / "person/env", style)
    monkeypatch.setenv("PATH", f"{environment}/bin:{os.environ['PATH']}")
    lines = ["check", *[".venv/bin/check", ". .venv/bin/activate; check"] * (place == "inside")]
    outputs = await team.outputs("sed -i s/folder/mine/ src/app/__init__.py", *lines, **mode)
    assert outputs[1:] == ["mine 7"] * len(lines)


async def test_what_is_installed_in_the_copy_stays_out_of_the_folder(team, mode):
    install(team, team.folder / ".venv", "path")
    before = team.tree()
    site = "$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path(\"purelib\"))')"
    assert await team.outputs(f'echo "N = 8" > {site}/dep.py; .venv/bin/check', **mode) == ["folder 8"]
    assert {path: text for path, text in team.tree().items() if "__pycache__" not in path} == before


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
async def test_node_finds_the_folders_packages_and_the_copys_workspaces(team, mode):
    team.write({"node_modules/dep/index.js": "exports.n = 7", "packages/lib/index.js": "exports.whose = 'folder'"})
    (team.folder / "node_modules/@app").mkdir()
    (team.folder / "node_modules/@app/lib").symlink_to("../../packages/lib")
    line = "sed -i s/folder/mine/ packages/lib/index.js; node -p \"require('@app/lib').whose + require('dep').n\""
    assert await team.outputs(line, **mode) == ["mine7"]


@pytest.mark.parametrize("layout", ["root", "subfolder", "worktree"])
async def test_git_shows_in_the_copy_what_it_shows_in_the_folder(team, mode, tmp_path, layout):
    files = {"a": "a\n", "b": "b\n", "sub/c": "c\n", "sub/test.pem": "key", ".gitignore": "*.log\n"}
    commit(top := tmp_path / "repository" if layout == "worktree" else team.folder, "Start", files)
    if layout == "worktree":
        run_git(top, "worktree", "add", "-q", "-b", "side", str(team.folder))
    team.write({"sub/c": "changed\n", "sub/staged": "", "sub/untracked": "", "sub/x.log": "log\n"})
    run_git(team.folder, "add", "sub/staged")
    folder = team.folder / "sub" if layout == "subfolder" else team.folder
    lines = (
        "git status --short --branch",
        "git log --oneline",
        "git diff",
        "cat $(git rev-parse --show-toplevel)/sub/x.log",
    )
    expected = [subprocess.check_output(line, shell=True, cwd=folder, text=True).strip() for line in lines]
    assert await team.outputs(*lines, folder=str(folder), **mode) == expected


async def test_git_in_the_copy_never_writes_to_the_persons_repository(team):
    commit(team.folder, "Start", {"a": "a\n"})
    before = {path: path.read_bytes() for path in (team.folder / ".git").rglob("*") if path.is_file()}
    message = await team.do("git mv a b; git checkout -qb mine; git -c user.name=A -c user.email=a@b commit -qm Move")
    assert team.tree() == {"b": "a\n"} and "commits were not kept" in message["note"]
    assert {path: path.read_bytes() for path in (team.folder / ".git").rglob("*") if path.is_file()} == before


async def test_a_subfolders_copy_reaches_the_rest_of_its_repository(team):
    commit(team.folder, "Start", {"app/a": "", "shared/b": "shared"})
    assert await team.outputs("cat ../shared/b", folder=str(team.folder / "app")) == ["shared"]


async def test_the_sandbox_of_a_copy_hides_secrets_and_cannot_write_to_the_folder(team, mode):
    team.write({".env": "TOKEN=abc\n", "a": "a", "node_modules/dep/index.js": "js"})
    before = team.tree()
    lines = f"cat .env {team.folder}/.env", f"echo x > {team.folder}/a; echo x > node_modules/dep/index.js"
    secret, *_ = (await team.do(*lines[: 1 + bool(mode)], **mode))["content"]
    assert ("abc" in secret["output"]) == (not mode) and team.tree() == before


async def test_caches_and_builds_are_left_out_and_a_large_file_is_borrowed(team, monkeypatch):
    monkeypatch.setattr(making, "MOST_FILE_BYTES", 10)
    team.write({"target/CACHEDIR.TAG": "", "build/CMakeCache.txt": "", "big": "x" * 11, "small": "x"})
    os.mkfifo(team.folder / "pipe")
    await team.start()
    assert team.tree(team.copy) == {"big": f"-> {team.folder}/big", "small": "x"}
    assert "changed no file" in (await team.finish())["note"]


async def test_sources_that_were_built_in_place_are_copied_and_merged(team):
    sources = {"lib/CMakeLists.txt": "", "lib/a.c": "old"}
    team.write(sources | {"lib/CMakeCache.txt": "the folder's"})
    await team.do("echo new > lib/a.c; test -e lib/CMakeCache.txt || cp -r lib more; touch {lib,more}/CMakeCache.txt")
    assert {path: text for path, text in team.tree().items() if text} == {
        "lib/a.c": "new\n",
        "more/a.c": "new\n",
        "lib/CMakeCache.txt": "the folder's",
    }


async def test_a_folder_that_is_too_large_is_refused_and_leaves_nothing(team, monkeypatch, home):
    monkeypatch.setattr(making, "MOST_ENTRIES", 2)
    team.write(dict.fromkeys("abc", ""))
    assert "Start the task without a copy" in (await team.do())["error"]["message"]
    assert not list(home.data.glob("copies/*/*"))
