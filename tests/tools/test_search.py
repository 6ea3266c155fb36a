import os

import pytest

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from tests.support.processes import command_lines_of_children
from tests.support.tool_context import Session


@pytest.fixture(params=[pytest.param("ripgrep", marks=pytest.mark.ripgrep), "stand-in"])
def search(workspace, home, request):
    session = Session(workspace, home)
    if request.param == "stand-in":
        session.environment["PATH"] = ""

    def search(**input):
        return session.call("files.search", **input)

    search.session = session
    return search


def plant(folder, *names, content="needle\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


async def test_it_gives_lines_with_their_places(search, workspace):
    (workspace / "a:1.txt").write_bytes(b"\xef\xbb\xbfone\r\n-N.edle\r\ncaf\xe9\r\nfour\r\n")
    hit = {"path": "a:1.txt", "line": 2, "text": "-N.edle"}
    assert await search(pattern="-n.*e$", ignore_case=True) == {"matches": [hit], "more": False}
    assert (await search(pattern=".e", literal=True, path="a:1.txt"))["matches"] == [hit]
    around = await search(pattern="edle", context=1)
    assert [match["text"] for match in around["matches"]] == ["one", "-N.edle", "caf\ufffd"]
    assert await search(pattern="absent") == {"matches": [], "more": False}


@pytest.mark.parametrize("repository", [True, False])
@pytest.mark.parametrize("input", [{}, {"glob": "*.py"}, {"glob": "**/*"}, {"path": "src"}])
async def test_ignored_files_are_left_out(search, workspace, repository, input):
    plant(workspace, "src/a.py", "src/made.py", "src/build/b.py")
    (workspace / ".gitignore").write_text("made.py\nbuild/\n")
    if repository:
        plant(workspace, ".git/c.py")
        (workspace.parent / ".gitignore").write_text("*\n")
    assert (await search(pattern="needle", files_only=True, **input))["files"] == ["src/a.py"]


@pytest.mark.parametrize(
    ("glob", "files"),
    [
        ("*.py", [".ci/c.py", "a.py", "src/deep/b.py"]),
        ("./*.py", ["a.py"]),
        ("src/**/*.{py,md}", ["src/d.md", "src/deep/b.py"]),
        ("src/*", ["src/d.md"]),
        ("src/**", ["src/d.md", "src/deep/b.py"]),
        ("**/deep/*", ["src/deep/b.py"]),
        ("a.py/**", []),
        ("deep/", ["src/deep/b.py"]),
        ("[ab].p?", ["a.py", "src/deep/b.py"]),
        ("!*.py", ["src/d.md"]),
        ("*a" * 200, []),
    ],
)
async def test_files_are_found_by_name(search, workspace, glob, files):
    plant(workspace, "a.py", "src/deep/b.py", ".ci/c.py", "src/d.md")
    assert await search(glob=glob) == {"files": files, "more": False}


async def test_no_secret_is_searched(search, workspace):
    search.session.home = Home.at(workspace / "kept")
    plant(workspace, ".env", "app/TLS.KEY", ".ssh/config", ".ssh/a\n./b", "kept/config.toml", ".env.example")
    plant(workspace.parent, "outside.txt")
    (workspace / "link").symlink_to("../outside.txt")
    assert await search(pattern="needle", files_only=True, limit=1) == {"files": [".env.example"], "more": False}
    assert [match["path"] for match in (await search(pattern="."))["matches"]] == [".env.example"]
    assert (await search())["files"] == [".env", ".env.example", "app/TLS.KEY"]
    for path in (".env", ".ssh", "link", ".."):
        assert (await search.session.access("files.search", pattern="n", path=path)).guarded


async def test_it_is_no_way_round_a_deny_rule(call, workspace, configure):
    plant(workspace, "open.txt", "private/a.txt")
    configure('[permissions]\ndeny = ["files.read:private"]')
    assert (await call("files.search", pattern="needle", files_only=True))["files"] == ["open.txt"]
    with pytest.raises(Failure, match="denies"):
        await call("files.search", pattern="needle", path="private/a.txt")


async def test_results_are_bounded(search, workspace):
    plant(workspace, "many.txt", content="needle\n" * 500_000)
    plant(workspace, "long.txt", content="x" * 2_000_000)
    plant(workspace, "late.bin", content="y\n" + "z\n" * 100_000 + "\0")
    result = await search(pattern="needle")
    assert (len(result["matches"]), result["more"]) == (100, True)
    assert len((await search(pattern="x"))["matches"][0]["text"]) < 500
    assert all(match["text"] == "y" for match in (await search(pattern="y"))["matches"])


@pytest.mark.parametrize(
    ("input", "words"),
    [
        ({"pattern": "a("}, "regex parse error"),
        ({"pattern": "(?<=a)b"}, "look-around"),
        ({"pattern": "a\nb"}, "one line"),
        ({"pattern": "a\0"}, "null byte"),
        ({"path": "sr"}, "Did you mean src"),
        ({"pattern": "a", "path": "pipe"}, "not a file"),
        ({"glob": "{a,b}" * 50}, "alternatives"),
    ],
)
async def test_a_bad_search_says_why(search, workspace, input, words):
    plant(workspace, "src/a")
    os.mkfifo(workspace / "pipe")
    with pytest.raises(Failure, match=words):
        await search(**input)


async def test_a_search_that_is_killed_does_not_pass_for_a_whole_one(search, tmp_path):
    plant(tmp_path, "bin/rg", content="#!/bin/sh\necho ./first; kill -9 $$")
    (tmp_path / "bin/rg").chmod(0o755)
    search.session.environment["PATH"] = str(tmp_path / "bin")
    with pytest.raises(Failure, match="stopped halfway"):
        await search()


async def test_a_search_that_waits_is_stopped(search, workspace, monkeypatch):
    monkeypatch.setattr("berry_tui.tools.search.SEARCH_SECONDS", 0.1)
    os.mkfifo(workspace / ".ignore")
    with pytest.raises(Failure, match="took over"):
        await search(pattern="needle")
    assert not [line for line in command_lines_of_children() if "--regexp=needle" in line]


@pytest.mark.ripgrep
@pytest.mark.parametrize("repository", [True, False])
async def test_the_stand_in_finds_what_ripgrep_finds(workspace, home, repository):
    plant(
        workspace,
        "a.log",
        "keep.log",
        "out/a",
        "out/keep",
        "src/gen/a",
        "src/b.py",
        "é ü.txt",
        "x\udcff/y",
        "-n",
        "i",
        "r",
    )
    plant(workspace, *[".git/info/a", "lib/.git/HEAD"] * repository, "lib/a.log", "excluded")
    rules = {".gitignore": "*.log\n!keep.log\nout/**\n!out/keep\n", "src/.gitignore": "/gen/\n", ".ignore": "i\n"}
    for name, content in (rules | {".rgignore": "r\n"} | {".git/info/exclude": "excluded\n"}).items():
        plant(workspace, *[name] * (repository or not name.startswith(".git/")), content=content)
    text = "Straße 12\r\n\r\nfn main() {}\r\n" + "filler\n" * 9360 + "NEEDLE a.b\n" + "é" * 900 + "\nlast"
    (workspace / "long.txt").write_bytes(text.encode())
    (workspace / "wide.txt").write_bytes("one needle\n".encode("utf-16"))
    (workspace / "binary").write_bytes(b"needle\0")
    (workspace / "link").symlink_to("src")
    real, stand_in = Session(workspace, home), Session(workspace, home)
    stand_in.environment["PATH"] = ""
    for input in [
        {},
        {"pattern": "needle", "ignore_case": True, "context": 3},
        {"pattern": r"^$|\p{Lu}\w+ [[:digit:]]{2}$|\x{e9}{3}|\bfn \w+\(|last$", "glob": "*.txt", "context": 1},
        {"pattern": "() {}", "literal": True, "files_only": True},
        {"pattern": "e", "path": "src"},
    ]:
        expected = await real.call("files.search", **input)
        assert await stand_in.call("files.search", **input) == expected and any(expected.values())


async def test_the_first_rule_of_a_gitignore_holds_after_a_byte_order_mark(search, workspace):
    plant(workspace, ".git/HEAD", "a.log", "src/b.log", "src/c.py")
    (workspace / ".gitignore").write_text("*.log\r\n", "utf-8-sig")
    for place in ({}, {"path": "src"}):
        assert (await search(pattern="needle", files_only=True, **place))["files"] == ["src/c.py"]
