"""The person's account at one remote server. The SDK's OAuth client does the protocol, and this joins it to Berry."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from shlex import quote
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import masked
from berry_tui.base.secrets import is_credential_header
from berry_tui.base.text import one_line
from berry_tui.tools.mcp.entries import Entry, OAuth
from berry_tui.tools.mcp.listing import SIGN_IN
from berry_tui.tools.mcp.remote import plain_client
from berry_tui.tools.mcp.tokens import TokenStore, mask_tokens

_USER = "local"

_EXPLANATIONS = {
    "invalid_url": "an address does not start with http:// or https://, or has no host. Check its url",
    "access_denied": "access was denied",
    "expired": "the sign-in was not finished in time",
    "insecure_server_url": "a sign-in needs an https:// address. Change its url",
    "resource_mismatch": "it asked for a sign-in to another server. Check its url",
    "metadata_not_found": 'it does not say how to sign in. Check its url, or give it a token under "headers"',
    "issuer_not_listed": 'it does not name the authorization server of its client. Check "issuer" under "oauth"',
    "pkce_not_advertised": "its authorization server does not offer PKCE, without which a sign-in is not safe",
    "port_unavailable": 'its "callbackPort" is in use. End the other sign-in, or the program that has that port',
}
"""In place of the SDK's messages, which speak to programmers."""


class _Store:
    """What the SDK asks of a store. Only the person's tokens outlast the process."""

    def __init__(self, tokens: TokenStore) -> None:
        self._tokens = tokens
        self._passing = oauth.InMemoryOAuthStore()

    async def get(self, key: oauth.StoreKey) -> str | None:
        value = await (asyncio.to_thread(self._tokens.get) if key.kind == "tokens" else self._passing.get(key))
        if key.context and value:
            mask_tokens(key.context.server_url, value)
        return value

    async def compare_and_set(
        self, key: oauth.StoreKey, expected: str | None, value: str | None, ttl: int | None
    ) -> bool:
        if key.context and value:
            mask_tokens(key.context.server_url, value)
        if key.kind == "tokens":
            return await asyncio.to_thread(self._tokens.compare_and_set, expected, value)
        return await self._passing.compare_and_set(key, expected, value, ttl)


class Steps(oauth.OAuthSteps):
    """Keeps the sign-in that has been started, and asks for `more_scopes` too."""

    def __init__(self, more_scopes: Sequence[str] = ()) -> None:
        self.more_scopes = more_scopes
        self.pending: oauth.PendingAuthorization | None = None

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        """An older server is its own authorization server, and may publish a wrong name for that.

        The name keeps one site from passing for another, so it may be wrong if the whole sign-in is on that one site.
        """
        try:
            return await super().discover(ctx)
        except oauth.OAuthError as error:
            if error.reason != "issuer_mismatch":
                raise
            lenient = replace(ctx.settings, skip_issuer_metadata_validation=True)
            found = await super().discover(replace(ctx, settings=lenient))
            server = found.authorization_server
            urls = [ctx.server_url, server.issuer, server.authorization_endpoint, server.token_endpoint]
            urls += server.registration_endpoint, server.revocation_endpoint
            if len({urlsplit(url)[:2] for url in urls if url}) > 1:
                raise
            return found

    async def select_scopes(self, ctx: oauth.StepContext, discovery: oauth.Discovery, /) -> list[str]:
        return list(dict.fromkeys([*await super().select_scopes(ctx, discovery), *self.more_scopes]))

    async def start_authorization(self, *given: Any, **params: str | None) -> oauth.PendingAuthorization:
        self.pending = await super().start_authorization(*given, **params)
        return self.pending


class Account:
    def __init__(self, name: str, entry: Entry, home: Home, variables: Mapping[str, str]) -> None:
        self.name = name
        self.tokens = TokenStore(home, entry.url)
        self.challenge: oauth.Challenge | None = None
        """What the server said when it last wanted a sign-in."""
        self.wish = ""
        """What the server wants of the person, such as "wants you to sign in". Empty once it has let Berry in."""
        self._refused_sign_in = ""
        self._entry = entry
        self._options = entry.oauth if isinstance(entry.oauth, OAuth) else OAuth()
        self._home = home
        self._variables = variables
        self._store = _Store(self.tokens)
        self._issuer = self._options.issuer
        """The only authorization server that gets the entry's own client and its secret."""

    @property
    def wants_sign_in(self) -> bool:
        """The server has turned Berry away, and the person has not signed in since, here or in another process."""
        return bool(self.wish) and self.tokens.sign_in == self._refused_sign_in

    @property
    def unattended(self) -> bool:
        return self._options.unattended

    def http(self) -> httpx2.AsyncClient:
        return plain_client(self._variables, self._home)

    def auth(self, steps: Steps | None = None, *, bare: bool = False) -> oauth.UserAuth:
        """Authorizes requests, and fails if that needs the person. `bare` ignores the entry's `oauth`."""
        try:
            return oauth.OAuthApp(
                "Berry",
                store=self._store,
                client_metadata_url=None if bare else self._options.client_metadata_url or None,
                server_settings=None if bare else self._settings,
                steps=steps or Steps(),
                http_client_factory=self.http,
            ).auth(self._entry.url, user_id=_USER)
        except ValueError as error:
            raise oauth.OAuthError(reason="server_settings_failed") from error

    async def find_issuer(self) -> None:
        """A client that names no issuer belongs to the one of its first sign-in, until the person signs out."""
        if self._options.client_id and not self._options.issuer:
            bare = self.auth(bare=True)
            self._issuer = (await bare.get_tokens() or await bare.discover()).authorization_server.issuer

    async def _settings(self, context: oauth.AuthContext) -> oauth.ServerSettings:
        options, client = self._options, None
        if options.client_id and not self._issuer and (tokens := await self.auth(bare=True).get_tokens()):
            self._issuer = tokens.authorization_server.issuer
        if options.client_id and self._issuer:
            client = oauth.RegisteredClient(
                issuer=self._issuer,
                client_id=options.client_id,
                client_secret=options.client_secret or None,
                assertion_provider=self._signer(),
            )
        # A client that was registered by hand has one fixed address, and one authorization server.
        path = "callback" if client else "{issuer_hash}/callback"
        place = f"localhost:{options.callback_port}" if options.callback_port else "127.0.0.1:0"
        return oauth.ServerSettings(
            client=client,
            issuer=options.issuer or None,
            grant=oauth.client_credentials if options.unattended else None,
            scopes=options.scope_list if options.scopes or options.unattended else None,
            redirect_uri=f"http://{place}/{path}",
            allow_fixed_redirect_uri=bool(client or options.client_metadata_url),
        )

    def _signer(self) -> oauth.AssertionProvider | None:
        options = self._options
        if not options.private_key:
            return None
        return SignedJWTParameters(
            issuer=options.client_id,
            subject=options.client_id,
            signing_key=options.private_key,
            signing_algorithm=options.signing_algorithm,
        ).create_assertion_provider()

    async def refusal(self, error: BaseException) -> Failure | None:
        """What to say of a request that failed for want of a token. None if signing in has nothing to do with it."""
        if not isinstance(error, oauth.OAuthError):
            return None
        if not isinstance(error, oauth.AuthorizationRequiredError):
            return Failure("mcp_error", self.explain(error))
        challenge, login = error.challenge, f"berry mcp login {self.name}"
        if error.reason == "no_tokens" and not await self._offers_sign_in(error):
            return None
        wants = "wants you to sign in" + " again" * (error.reason != "no_tokens")
        if challenge and challenge.insufficient_scope:
            scopes = one_line(" ".join(challenge.scopes), 300)
            with suppress(oauth.OAuthError):
                tokens = await self.auth().get_tokens()
                if tokens and set(challenge.scopes) <= set(tokens.requested_scopes):
                    return Failure("mcp_error", f"your account was not given the access that it needs ({scopes}).")
            wants, login = "wants you to allow it more", f"{login} --scopes {quote(scopes)}"
        self.challenge, self.wish, self._refused_sign_in = challenge, wants, self.tokens.sign_in
        return Failure(SIGN_IN, f"The MCP server {self.name} {wants}. Run: {login}")

    async def _offers_sign_in(self, error: oauth.AuthorizationRequiredError) -> bool:
        """A server that only takes keys answers with status 401 too."""
        if self._entry.oauth or (error.challenge and error.challenge.resource_metadata_url):
            return True
        if any(map(is_credential_header, self._entry.headers)):
            return False
        if error.response and "bearer" in error.response.headers.get("www-authenticate", "").lower():
            return True
        try:
            # Without published metadata, the SDK gives the protocol's default addresses and nothing else.
            return bool((await self.auth().discover()).authorization_server.model_extra)
        except oauth.OAuthError as fault:
            return fault.reason == "issuer_mismatch"  # The sign-in then says what is wrong.

    def explain(self, error: oauth.OAuthError) -> str:
        cause = error.__cause__
        if error.reason == "server_settings_failed":
            return f'what is under "oauth" in its entry cannot be used: {one_line(masked(str(cause)), 300)}.'
        if isinstance(cause, Failure):
            return cause.message + f" Unlock it, or run: berry mcp login {self.name}" * (cause.code == "keyring")
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return (
                f"it takes only clients that were registered by hand. Register one at {one_line(error.issuer, 200)} "
                'with the address http://localhost:PORT/callback, and put its "clientId" and "callbackPort" under '
                '"oauth" in the entry.'
            )
        reason = _EXPLANATIONS.get(error.reason) or str(error)
        said = error.description or (cause if isinstance(cause, httpx2.HTTPError | ValueError) else "")
        details = f" ({str(said).rstrip('.')})" if str(said) else ""
        later = " Try again later." * isinstance(error, oauth.OAuthUnavailableError)
        return f"{one_line(masked(reason + details), 600)}.{later}"

    async def status(self) -> str:
        """It asks no server, so it cannot know that a token has been revoked."""
        try:
            state = (await self.auth(bare=True).status()).state
        except oauth.OAuthError:
            return "keyring locked"
        return {"authorized": "signed in", "expired": "expired", "not_authorized": ""}[state]

    async def sign_out(self) -> tuple[bool, bool]:
        """Gives whether the server has revoked the tokens, and whether they are gone from this computer."""
        revoked = False
        with suppress(oauth.OAuthError):
            auth = self.auth()
            await auth.get_tokens()  # The deletion would try a locked keyring again and again.
            revoked = await auth.delete_tokens()
        return revoked, await asyncio.to_thread(self.tokens.delete)
