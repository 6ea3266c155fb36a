"""`berry mcp`, and the tokens that its processes share."""

import asyncio
import json
import subprocess
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.masking import MASK
from berry_tui.cli import dispatch
from berry_tui.tools.mcp.editing import add_server, remove_server
from berry_tui.tools.mcp.entries import declared_in
from tests.support.harness import command_line, run_command
from tests.support.mcp_servers import HttpMock
from tests.support.oauth_server import address_in
from tests.support.processes import until

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


@pytest.fixture
def mcp(capsys, workspace, monkeypatch):
    """The command in this process. Gives its exit code and all that it has printed."""
    monkeypatch.chdir(workspace)

    def run(*words):
        code = dispatch(["mcp", *words])
        return code, "".join(capsys.readouterr())

    return run


def log_in(server, *options, paste=True):
    with subprocess.Popen(command_line("mcp", "login", "far", *options), **PIPES) as process:
        address = address_in(next(line for line in process.stdout if "/authorize" in line))
        if paste:
            print(f"nonsense\n{server.approve(address)}", file=process.stdin, flush=True)
        else:
            process.stdin.close()
            server.browse(address)
        said = process.stdout.read()
    assert (process.returncode, "It has 2 tools." in said) == (0, True), said
    return said


def whoami(berry):
    command = command_line("run", "whoami", "go", "--path", berry.source, "--grant", "mcp.*")
    return subprocess.Popen(command, **PIPES | {"stdin": subprocess.DEVNULL})


def test_add_list_and_remove(mcp, home, workspace):
    assert "There are no MCP servers" in mcp("list")[1]
    assert mcp("add", "disk", "-e", "DEEP=a=b", "--", "npx", "-y", "files", "--json")[0] == 0
    assert mcp("add", "-t", "sse", "far", "https://example.com/sse?key=hush", "-H", "X-Team: blue")[0] == 0
    assert "berry trust" in mcp("add", "ours", "https://example.com/mcp", "--scope", "project")[1]
    assert json.loads((home.settings / "mcp.json").read_text())["mcpServers"] == {
        "disk": {"command": "npx", "args": ["-y", "files", "--json"], "env": {"DEEP": "a=b"}},
        "far": {"type": "sse", "url": "https://example.com/sse?key=hush", "headers": {"X-Team": "blue"}},
    }
    assert (home.settings / "mcp.json").stat().st_mode & 0o777 == 0o600
    rows = {row["name"]: row for row in json.loads(mcp("list", "--json")[1])}
    assert (rows["far"]["server"], rows["far"]["status"]) == ("https://example.com/sse", "not signed in")
    assert "trust" in rows["ours"]["status"]
    assert [mcp("remove", name)[0] for name in ("ours", "disk", "disk")] == [0, 0, 2]
    assert list(declared_in(home.settings / "mcp.json").entries) == ["far"]


def test_mistakes_name_the_fix_and_change_nothing(mcp, home):
    mcp("add", "disk", "--", "files")
    before = (file := home.settings / "mcp.json").read_text()
    for words, says in [
        ("add disk https://example.com", "berry mcp remove disk"),
        ("add far", "Say where it is"),
        ("add https://example.com", "berry mcp add NAME URL"),
        ("add far ftp://example.com", "not an address"),
        ("add far https://example.com -H nothing", "'NAME: VALUE'"),
        ("add far https://example.com --client-secret hush", "in a variable"),
        ("add far https://example.com --callback-port 70000", "65535"),
        ("login", "Name the server"),
        ("login dusk", "Did you mean disk?"),
        ("login disk", "it is a program"),
    ]:
        code, said = mcp(*words.split())
        assert (code, says in said, file.read_text()) == (2, True, before), said
    file.write_text('{"mcpServers": {')
    assert "was not changed: line 1" in mcp("add", "far", "https://example.com")[1]


def test_a_login_to_an_open_server_says_that_it_needs_none(mcp):
    with HttpMock() as server:
        mcp("add", "far", server.entry["url"])
        assert "far works without a sign-in" in mcp("login", "far")[1]


def test_editing_keeps_the_rest_of_the_file(tmp_path):
    file, link = tmp_path / "real.json", tmp_path / "mcp.json"
    link.symlink_to(file)
    odd = (
        '\ufeff// "mcpServers": {\r\n{"x": {"mcpServers": {}}, "mcpServers": {\r\n  "a": {"command": "}"}, // A\r\n},}'
    )
    file.write_bytes(odd.encode())
    add_server(link, "b", {"command": "b"})
    assert list(declared_in(link).entries) == ["b", "a"]
    with pytest.raises(Failure, match="already"):
        add_server(link, "a", {"command": "a"})
    assert remove_server(link, "b")
    assert (file.read_bytes().decode(), link.is_symlink()) == (odd, True)

    @given(st.lists(st.tuples(st.sampled_from("abc"), st.text('"{}[],/*\\ é', min_size=1)), max_size=6))
    def stays_plain_json(changes):
        file.write_text("{}")
        expected = {}
        for name, command in changes:
            if expected.pop(name, None):
                remove_server(file, name)
            else:
                add_server(file, name, expected.setdefault(name, {"command": command}))
            assert json.loads(file.read_text())["mcpServers"] == expected

    stays_plain_json()


async def test_a_login_closes_the_card_in_a_chat_and_a_logout_revokes(berry, guarded, mcp):
    run = await berry.start("write", grants=("mcp.*",))
    await berry.question("wants you to sign in")
    assert "That is not the address" in await asyncio.to_thread(log_in, guarded, "--scopes", "write")
    assert await berry.result(run) == "Written"
    assert "signed in" in (await asyncio.to_thread(mcp, "list"))[1]
    assert await asyncio.to_thread(mcp, "logout", "far") == (0, "Signed out of far.\n")
    assert guarded.issued[1] in guarded.revoked
    assert not list((berry.home.data / "sign-ins").glob("*.json"))
    assert (await berry.failure("whoami", grants=("mcp.*",), attended=False)).code == "sign_in_required"


def test_tokens_live_in_the_keyring_where_there_is_one(berry, guarded, tmp_path, monkeypatch):
    (keyring := tmp_path / "keyring").mkdir()
    monkeypatch.setenv("TEST_KEYRING", str(keyring))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "tests.support.file_keyring.Keyring")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    assert "the system's keyring" in log_in(guarded, paste=False)
    guarded.access.clear()
    assert MASK in whoami(berry).communicate()[0]
    (entry,) = keyring.iterdir()
    assert guarded.issued[-1] in entry.read_text()
    stored = b"".join(file.read_bytes() for file in berry.home.data.rglob("*") if file.is_file())
    assert not [token for token in guarded.issued if token.encode() in stored]
    (keyring / "locked").touch()
    assert "Unlock it, or run: berry mcp login far" in whoami(berry).communicate()[0]
    assert "sign-ins" in log_in(guarded)
    (keyring / "locked").unlink()
    assert run_command("mcp", "logout", "far").returncode == 0
    assert not list(keyring.iterdir())


async def test_two_processes_renew_once_and_a_killed_one_holds_nobody_up(berry, guarded):
    await asyncio.to_thread(log_in, guarded)
    held, go = [], threading.Event()

    def hold_the_first():
        held.append(True)
        return len(held) == 1 and go.wait() and 503

    def turned_away():
        return sum(headers.get("Authorization") == f"Bearer {guarded.issued[0]}" for _, headers in guarded.heard)

    guarded.before_refresh = hold_the_first
    guarded.access.clear()
    guarded.heard.clear()
    try:
        with whoami(berry) as killed:
            await until(lambda: held)
            with whoami(berry) as one, whoami(berry) as other:
                await until(lambda: turned_away() == 3)
                assert guarded.grants == ["authorization_code"]
                killed.kill()
                for process in (one, other):
                    assert MASK in (await asyncio.to_thread(process.communicate, timeout=55))[0]
    finally:
        go.set()
    assert guarded.grants == ["authorization_code", "refresh_token"]
    assert not list((berry.home.data / "sign-ins").glob("*.renewal"))
