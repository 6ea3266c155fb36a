"""The /commands about what the agent may do and what it is given."""

from collections.abc import Awaitable, Callable

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.plain.printer import Write
from berry_tui.protocol import commands
from berry_tui.protocol.follower import Follower

Table = dict[str, tuple[str, str, Callable[[str], Awaitable[None]]]]

_SCOPES = {
    "session": "allowed for this session",
    "always": "always allowed for this agent here",
    "configuration": "allowed by config.toml",
    "denied": "denied by config.toml",
}


class PolicyLines:
    def __init__(self, follower: Follower, say: Write, *, typed: bool) -> None:
        """Only `typed` lines can allow more. Piped text may be anybody's."""
        self._follower = follower
        self._request = follower.client.request
        self._say = say
        self._typed = typed
        self.commands: Table = {
            "/mode": ("[read-only|ask|accept-edits]", "show or set what runs without asking", self._mode),
            "/permissions": ("[allow|always|revoke RULE]", "list the grants, or change one", self._permissions),
            "/trust": ("[yes|no]", "show what this folder brings, or trust it", self._trust),
            "/compact": ("", "summarise the conversation now", self._compact),
            "/snippets": ("", "list skills and MCP prompts and resources; /NAME sends one", self._snippets),
        }

    @property
    def _session(self) -> str:
        return self._follower.state.id

    def require_typed(self, instead: str) -> None:
        if not self._typed:
            raise Failure("usage", f"Piped text cannot widen what the agent may do. Use {instead}.")

    async def _mode(self, mode: str) -> None:
        match mode:
            case "read-only" | "ask" | "accept-edits":
                if mode != "read-only":
                    self.require_typed("--mode")
                await self._request(commands.SetMode(self._session, mode))
            case "":
                mode = self._follower.state.settings.mode or "ask"
            case _:
                raise Failure("usage", "The modes are read-only, ask and accept-edits.")
        self._say(f"· The mode is {mode}.")

    async def _permissions(self, rest: str) -> None:
        match rest.split(maxsplit=1):
            case ["allow" | "always" as word, rule]:
                self.require_typed("--grant")
                grant = commands.Grant(rule, "session" if word == "allow" else "always")
                await self._request(commands.AddGrant(self._session, grant))
            case ["revoke", rule]:
                grants = [one for one in await self._request(commands.ListGrants(self._session)) if one.rule == rule]
                for grant in grants or [commands.Grant(rule, "session")]:
                    await self._request(commands.Revoke(self._session, grant))
            case [_, *_]:
                raise Failure("usage", "Use /permissions, or /permissions allow, always or revoke with a rule.")
        grants = await self._request(commands.ListGrants(self._session))
        self._say("\n".join(f"{one_line(one.rule)}  {_SCOPES[one.scope]}" for one in grants) or "There are no rules.")

    async def _trust(self, word: str) -> None:
        if word not in ("yes", "no"):
            ready = self._follower.ready
            lines = [f"  {line}" for line in ready.untrusted] if ready else []
            self._say("\n".join(["With /trust yes, this folder may:", *lines]) if lines else "Nothing waits for trust.")
            return
        if word == "yes":
            self.require_typed("'berry trust'")
        self._follower.problem = None
        await self._request(commands.Trust(self._session, word == "yes"))
        self._say("· This folder is trusted." if word == "yes" else "· This folder is no longer trusted.")

    async def _compact(self, _: str) -> None:
        await self._request(commands.Compact(self._session))

    async def _snippets(self, _: str) -> None:
        lines = [
            f"{one_line(' '.join((f'/{one.name}', *map(str.upper, one.arguments))))}  {one_line(one.description)}"
            for one in await self._request(commands.ListSnippets(self._session))
        ]
        self._say("\n".join(lines) or "There are no skills, and no MCP prompts or resources.")
