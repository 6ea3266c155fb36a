"""Signing in to an MCP server from a card."""

import asyncio
import json
import shlex
import sys

import pytest

from berry_tui.base import masking
from berry_tui.base.failure import Failure
from berry_tui.protocol import commands
from berry_tui.protocol.events import Answered, Noted, Requested
from berry_tui.tools.mcp import tokens
from tests.support.harness import calls, js
from tests.support.mcp_servers import HttpMock, write_servers
from tests.support.network import free_port
from tests.support.oauth_server import OAuthServer, address_in

ALL = ("mcp.*",)
ME = f"You are {masking.MASK}"


async def address(berry, prompt="wants you to"):
    await berry.answer("yes", prompt)
    return address_in((await berry.question("Paste")).prompt)


async def sign_in(berry, server):
    run = await berry.start("whoami", grants=ALL)
    await berry.answer(server.approve(await address(berry)), "Paste")
    assert await berry.result(run) == ME


def notices(berry):
    return [event.text for event in berry.events(Noted)]


async def test_the_first_turn_asks_and_then_has_the_tools(berry, guarded):
    berry.replies(talk=[calls(("mcp.far.whoami", {})), "Done."])
    await berry.chat("talk", grants=ALL)
    await berry.send("hi")
    assert guarded.origin.removeprefix("http://") in (await berry.question("wants you to sign in")).prompt
    assert not guarded.clients
    await asyncio.to_thread(guarded.browse, await address(berry))
    await berry.turn_end()
    assert berry.said == ["Done."]
    assert ME in berry.told("talk")[1]
    assert not berry.state.requests
    assert notices(berry) == ["Signed in to the MCP server far."]


async def test_a_pasted_address_finishes_it_after_mistakes_and_no_secret_is_stored(berry, guarded):
    run = await berry.start("whoami", grants=ALL)
    ended = guarded.approve(start := await address(berry))
    for mistake, says in [("yes", "not the address"), (ended[:-5], "cut short"), (start, "not the address")]:
        await berry.answer(mistake, "Paste", typed=True)
        await berry.question(says)
    await berry.answer(f' "{ended[:50]}\n{ended[50:]}" ', "Paste", typed=True)
    assert await berry.result(run) == ME
    await berry.stop()
    code = ended.partition("code=")[2][:24]
    (kept,) = (berry.home.data / "sign-ins").glob("*.json")
    assert kept.stat().st_mode & 0o777 == 0o600
    for file in berry.home.data.rglob("*"):
        if file.is_file() and file != kept:
            assert not [one for one in (code, *guarded.issued) if one.encode() in file.read_bytes()], file


async def test_the_sessions_browser_is_opened(berry, guarded, monkeypatch):
    visit = "import sys, urllib.request as r; r.urlopen(r.Request(sys.argv[1], headers={'Cookie': 'me'}))"
    monkeypatch.setenv("BROWSER", shlex.join([sys.executable, "-c", visit]))
    run = await berry.start("whoami", grants=ALL)
    await berry.answer("yes")
    assert await berry.result(run) == ME
    assert "Your browser has opened" in berry.events(Requested)[1].prompt


async def test_a_server_that_shows_no_page_needs_no_browser(berry, guarded):
    guarded.shows_page = False
    run = await berry.start("whoami", grants=ALL)
    await berry.answer("yes")
    assert await berry.result(run) == ME
    assert len(berry.events(Requested)) == 1


async def test_not_now_holds_for_later_turns_and_sessions(berry, guarded):
    berry.replies(talk=["One.", "Two."])
    await berry.chat("talk")
    await berry.send("hi")
    await berry.answer("no")
    await berry.turn_end()
    await berry.say("again")
    assert notices(berry) == ["The MCP server far wants you to sign in. Run: berry mcp login far"]
    assert [one.status for one in (await berry.do(commands.ListServers)).servers] == ["needs a sign-in"]
    await berry.chat("talk")
    await berry.say("hi")
    assert not berry.events(Requested)


async def test_with_nobody_to_ask_the_call_fails_and_names_the_command(berry, guarded):
    failure = await berry.failure("whoami", grants=ALL, attended=False)
    assert (failure.code, failure.message.endswith("berry mcp login far")) == ("sign_in_required", True)


async def test_a_refusal_in_the_browser_is_told(berry, guarded):
    run = await berry.start("whoami", grants=ALL)
    await berry.answer(guarded.approve(await address(berry)).replace("code=", "error=access_denied&x="), "Paste")
    with pytest.raises(Failure, match="Signing in to the MCP server far failed: access was denied"):
        await berry.result(run)


async def test_tokens_are_renewed_unattended_and_outlast_an_outage(berry, guarded, monkeypatch):
    monkeypatch.setattr("mcp.client.oauth._backoff._BACKOFF_SECONDS", (0,))
    await sign_in(berry, guarded)
    await berry.crash()
    guarded.access.clear()
    guarded.before_refresh = lambda: 503
    assert "Try again later" in (await berry.failure("whoami", grants=ALL, attended=False)).message
    guarded.before_refresh = lambda: None
    assert await berry.run("whoami", grants=ALL, attended=False) == ME
    assert guarded.grants == ["authorization_code", "refresh_token"]


async def test_calls_share_one_card_when_the_sign_in_is_revoked_and_each_runs_once(berry, guarded):
    await sign_in(berry, guarded)
    guarded.access.clear()
    guarded.refresh.clear()
    berry.routines(three=js("return Promise.all([1, 2, 3].map(() => tools['mcp.far.whoami']({})))", "mcp.far.*"))
    run = await berry.start("three", grants=ALL)
    await berry.answer(guarded.approve(await address(berry, "sign in again")), "Paste")
    assert await berry.result(run) == [ME] * 3
    assert (len(berry.events(Requested)), len(guarded.calls)) == (2, 4)


async def test_more_access_is_asked_for_once(berry, guarded):
    await sign_in(berry, guarded)
    failure = await berry.failure("write", grants=ALL, attended=False)
    assert failure.message.endswith("berry mcp login far --scopes write")
    guarded.withheld = {"write"}
    run = await berry.start("write", grants=ALL)
    start = await address(berry, "allow it more")
    assert "scope=read+write" in start
    await berry.answer(guarded.approve(start), "Paste")
    with pytest.raises(Failure, match=r"not given the access that it needs \(write\)"):
        await berry.result(run)
    assert await berry.run("whoami", grants=ALL) == ME


@pytest.mark.parametrize("at_address", [False, True])
async def test_a_card_comes_back_after_a_crash(berry, guarded, at_address):
    berry.replies(talk=["One."])
    await berry.chat("talk")
    await berry.send("hi")
    await (address(berry) if at_address else berry.question())
    await berry.restart()
    await berry.answer(guarded.approve(await address(berry)), "Paste")
    await berry.turn_end()
    assert berry.said == ["One."]
    assert berry.events(Answered)[-1].label == "(not stored)"


async def test_tokens_go_to_no_other_address_under_the_same_name(berry, guarded):
    await sign_in(berry, guarded)
    with OAuthServer() as other:
        for server, url in ((other, other.url), (guarded, f"{guarded.origin}/other")):
            server.heard.clear()
            write_servers(berry.home.settings / "mcp.json", far={"url": url})
            assert (await berry.failure("whoami", grants=ALL, attended=False)).code == "sign_in_required"
            assert server.heard
            assert not [path for path, headers in server.heard if "Authorization" in headers]


async def test_a_client_registered_by_hand_stays_with_its_authorization_server(berry, guarded, monkeypatch):
    guarded.registers, guarded.secret = False, "the-client-secret-1"
    run = await berry.start("whoami", grants=ALL)
    await berry.answer("yes")
    with pytest.raises(Failure, match='put its "clientId" and "callbackPort" under "oauth"'):
        await berry.result(run)
    port = free_port()
    guarded.clients["mine"] = f"http://localhost:{port}/callback"
    monkeypatch.setenv("FAR", guarded.secret)
    oauth = {"clientId": "mine", "clientSecret": "${FAR}", "callbackPort": port}
    entry = {"url": guarded.url, "oauth": oauth, "headers": {"X-Team": "blue"}}
    write_servers(berry.home.settings / "mcp.json", far=entry)
    await sign_in(berry, guarded)
    assert {path for path, headers in guarded.heard if "X-Team" in headers} == {"/mcp"}
    await berry.crash()
    guarded.access.clear()
    assert await berry.run("whoami", grants=ALL, attended=False) == ME
    assert not [file for file in (berry.home.data / "sign-ins").iterdir() if guarded.secret in file.read_text()]
    guarded.access.clear()
    guarded.refresh.clear()
    with OAuthServer() as other:
        guarded.issuer = other.origin
        run = await berry.start("whoami", grants=ALL)
        await berry.answer("yes")
        with pytest.raises(Failure, match="does not name the authorization server of its client"):
            await berry.result(run)
        assert not other.heard


async def test_a_wrong_issuer_passes_only_if_the_sign_in_stays_on_the_servers_own_site(berry, guarded):
    with OAuthServer() as other:
        guarded.publishes = {"issuer": other.origin, "authorization_endpoint": f"{other.origin}/authorize"}
        run = await berry.start("whoami", grants=ALL)
        await berry.answer("yes")
        with pytest.raises(Failure, match="has a different issuer"):
            await berry.result(run)
        assert not other.heard
    guarded.publishes = {"issuer": f"{guarded.origin}/oauth"}
    await sign_in(berry, guarded)


async def test_a_client_can_sign_in_as_itself(berry, guarded):
    guarded.secret = "the-client-secret-2"
    oauth = {"grantType": "client_credentials", "clientId": "robot", "clientSecret": guarded.secret}
    write_servers(berry.home.settings / "mcp.json", far={"url": guarded.url, "oauth": oauth})
    assert 'needs "issuer"' in (await berry.failure("whoami", grants=ALL)).message
    oauth |= {"issuer": guarded.origin, "scopes": ["write"]}
    write_servers(berry.home.settings / "mcp.json", far={"url": guarded.url, "oauth": oauth})
    assert await berry.run("write", grants=ALL, attended=False) == "Written"


@pytest.mark.parametrize("more", [{"headers": {"Authorization": "Bearer stale"}}, {"oauth": False}])
async def test_an_entry_can_do_without_it(berry, guarded, more):
    write_servers(berry.home.settings / "mcp.json", far={"url": guarded.url, **more})
    assert 'Give it a valid token under "headers"' in (await berry.failure("whoami", grants=ALL)).message


async def test_a_server_that_turns_a_fresh_sign_in_away_asks_once_more(berry, guarded):
    berry.replies(talk=["One.", "Two."])
    await berry.chat("talk")
    await berry.send("hi")
    guarded.accepts = False
    for prompt in ("wants you to sign in", "sign in again"):
        await berry.answer(guarded.approve(await address(berry, prompt)), "Paste")
    await berry.turn_end()
    await berry.say("again")
    assert (berry.said[-1], len(berry.events(Requested))) == ("Two.", 4)


async def test_an_agent_cannot_read_the_tokens(auto, berry, guarded):
    await sign_in(berry, guarded)
    (kept,) = (berry.home.data / "sign-ins").glob("*.json")
    await auto.open()
    assert "No such file" in (await auto.run(f"cat {kept}"))["output"]
    with pytest.raises(Failure) as refused:
        await auto.call("files.read", path=str(kept))
    assert refused.value.code == "refused"


async def test_an_open_server_never_loads_the_keyring(berry, monkeypatch):
    monkeypatch.setitem(sys.modules, "keyring", None)
    with HttpMock() as server:
        write_servers(berry.home.settings / "mcp.json", far=server.entry)
        berry.routines(echo=js("return tools['mcp.far.echo']({})", "mcp.far.echo"))
        assert await berry.run("echo", grants=ALL) == "From afar"
    assert not (berry.home.data / "sign-ins").exists()


async def test_stored_tokens_are_masked_before_their_server_is_used(berry, guarded):
    await sign_in(berry, guarded)
    await berry.crash()
    for token in guarded.issued:
        masking.forget_key(token)
    berry.routines(same=js("return input"))
    assert await berry.run("same", " ".join(guarded.issued)) == f"{masking.MASK} {masking.MASK}"


def test_masking_does_not_grow_with_each_renewal():
    before = len(masking.known_keys())
    for number in range(100):
        value = {"tokens": {"access_token": f"access-token-{number:03}", "refresh_token": "the-lasting-token"}}
        tokens.mask_tokens("https://example.com/mcp", json.dumps(value))
    assert len(masking.known_keys()) - before == tokens.MASKED_TOKENS
    assert masking.masked("access-token-099 the-lasting-token") == f"{masking.MASK} {masking.MASK}"
