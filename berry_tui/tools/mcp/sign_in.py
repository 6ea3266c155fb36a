"""One sign-in, from its address to the stored tokens.

The SDK listens on loopback for the browser. A browser on another computer cannot reach that, so the person pastes the
address at which it ended, and that is handed to the same listener.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import httpx2
from mcp.client import oauth

from berry_tui.base.failure import Failure
from berry_tui.tools.mcp.account import Account, Steps

SIGN_IN_SECONDS = 1500
DIRECT_SECONDS = 5
LONGEST_ADDRESS_CHARACTERS = 16_000


class SignIn:
    def __init__(self, account: Account, pending: oauth.PendingAuthorization, ended: asyncio.Task[None]) -> None:
        self._account = account
        self._pending = pending
        self.address = pending.url
        """For the person's browser."""
        self.ended = ended
        """Done once the tokens are stored. It raises a Failure if they are not."""

    async def take(self, pasted: str) -> None:
        """Finish with the address at which the browser ended. Any other text is refused, and the sign-in goes on."""
        address = "".join(pasted.split()).strip("'\"<>")
        query = address.partition("?")[2].partition("#")[0]
        fields = parse_qs(query) if len(address) <= LONGEST_ADDRESS_CHARACTERS else {}
        back = urlsplit(self._pending.redirect_uri)
        if not fields.keys() & {"code", "error"}:
            raise Failure(
                "usage", f"That is not the address. It starts with http://{back.netloc}/ and has code= in it."
            )
        if fields.get("state") != [self._pending.state]:
            raise Failure("usage", "That address is cut short, or is of another sign-in. Copy all of the newest one.")
        # The path says which authorization server has answered, so the SDK must see it as it was pasted.
        path = "/" + address.partition("?")[0].removeprefix("http://").partition("/")[2]
        with suppress(httpx2.HTTPError, httpx2.InvalidURL):
            async with self._account.http() as http:
                await http.get(f"http://{back.netloc}{path}?{query}")
                await asyncio.wait([self.ended])

    async def try_without_browser(self) -> None:
        """Finish if the authorization server has no page to show, as when it knows the person by their network."""
        with suppress(httpx2.HTTPError, httpx2.InvalidURL, TimeoutError):
            http = self._account.http()
            async with asyncio.timeout(DIRECT_SECONDS), http, http.stream("GET", self.address) as response:
                location = response.headers.get("location", "") if response.is_redirect else ""
            if location.startswith(f"{self._pending.redirect_uri}?") and "code" in parse_qs(urlsplit(location).query):
                with suppress(Failure):
                    await self.take(location)


@asynccontextmanager
async def signing_in(account: Account, more_scopes: Sequence[str] = ()) -> AsyncIterator[SignIn]:
    """Leaving the block gives the sign-in up, if it has not ended."""
    steps, listening = Steps(more_scopes), asyncio.get_running_loop().create_future()

    async def on_listening(_: str) -> None:
        listening.set_result(None)

    async def authorize() -> None:
        account.tokens.replaces = True
        try:
            await account.find_issuer()
            auth = account.auth(steps)
            await oauth.authorize_in_browser(auth, account.challenge, open_url=on_listening, timeout=SIGN_IN_SECONDS)
        except oauth.OAuthError as error:
            reason = account.explain(error)
            raise Failure("sign_in", f"Signing in to the MCP server {account.name} failed: {reason}") from error
        finally:
            account.tokens.replaces = False

    ended = asyncio.create_task(authorize())
    try:
        await asyncio.wait([listening, ended], return_when=asyncio.FIRST_COMPLETED)
        if ended.done():
            ended.result()
        assert steps.pending
        yield SignIn(account, steps.pending, ended)
    finally:
        ended.cancel()
        await asyncio.gather(ended, return_exceptions=True)
