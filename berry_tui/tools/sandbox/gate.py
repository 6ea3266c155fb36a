"""Deciding, once for each host, whether one command may connect."""

import asyncio
from collections.abc import Awaitable, Callable

from berry_tui.base.failure import Failure
from berry_tui.tools.rules import deny_rule, denying
from berry_tui.tools.sandbox.permissions import NETWORK, access_to, is_local
from berry_tui.tools.tool import Access, ToolContext

MOST_HOSTS = 1000

_ALLOWED_LATE = "sandbox.allowed_late"


class Gate:
    def __init__(
        self, context: Callable[[], ToolContext], command: str, is_own: Callable[[int], Awaitable[bool]]
    ) -> None:
        """`is_own` says whether a port on loopback is that of a server in this workspace's sandbox."""
        self.context = context
        self.stopped: dict[str, str] = {}
        """Why each connection that failed here did so, by its host."""
        self.allowed: list[Access] = []
        self._command = command
        self._is_own = is_own
        self._read_only = context().scope.policy.mode == "read-only"
        self._decisions: dict[str, asyncio.Task[Failure | None]] = {}
        self._one_question = asyncio.Lock()

    @property
    def asking(self) -> bool:
        return self._one_question.locked()

    async def allow(self, host: str, port: int) -> None:
        """Return once the connection is allowed, or raise. The question stays open if the program gives up."""
        if is_local(host) and await self._is_own(port):
            return
        access = access_to(host, port, self._command)
        if access.subject not in self._decisions:
            if len(self._decisions) >= MOST_HOSTS:
                raise Failure("too_large", f"One command can ask for up to {MOST_HOSTS:,} hosts.")
            self._decisions[access.subject] = asyncio.create_task(self._decide(access))
        if refusal := await asyncio.shield(self._decisions[access.subject]):
            raise Failure.of(refusal.problem)

    async def _decide(self, access: Access) -> Failure | None:
        try:
            if self._read_only:
                raise Failure("read_only", "This work is read-only, so commands have no network.")
            # A host that may not be fetched from may not be reached with curl either.
            about_hosts = (rule for rule in self.context().scope.policy.deny if ":" in rule)
            if rule := denying(about_hosts, "web.fetch", NETWORK.touches, access):
                raise Failure("denied", f"It is denied by {deny_rule(rule)}.")
            if not self.context().memory.get(_ALLOWED_LATE, {}).pop(access.subject, False):
                async with self._one_question:
                    await self.context().authorize(access)
        except Failure as failure:
            self.stopped[access.subject] = failure.message
            return failure
        self.allowed.append(access)
        return None

    async def outlast(self) -> None:
        """After a program has given up waiting, wait on for the answers. A yes then holds for the next try."""
        for subject, decision in list(self._decisions.items()):
            if not decision.done() and not await asyncio.shield(decision):
                self.context().memory.setdefault(_ALLOWED_LATE, {})[subject] = True
                self.stopped[subject] = "The person allowed it only after the command had given up. Run it again."

    async def close(self) -> None:
        for subject, decision in self._decisions.items():
            if decision.cancel():
                self.stopped[subject] = "The command ended before the person had answered. Run it again."
        await asyncio.gather(*self._decisions.values(), return_exceptions=True)
