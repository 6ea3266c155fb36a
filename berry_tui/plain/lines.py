"""What a typed line means: a message, an answer, or a /command."""

import os
import re

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.plain.policy_lines import PolicyLines, Table
from berry_tui.plain.printer import Write, request_lines
from berry_tui.protocol import commands
from berry_tui.protocol.follower import Follower

_FIRST_WORD = re.compile(r"(\S*)\s?")
_SNIPPET = re.compile(r"/\w[\w.:-]*")


class Lines:
    def __init__(self, follower: Follower, say: Write, *, typed: bool = False, key_prefix: str = "") -> None:
        """Piped text may be anybody's, so only lines that are `typed` can allow more."""
        self._key_prefix = key_prefix
        self._policy = PolicyLines(follower, say, typed=typed)
        self._follower = follower
        self._request = follower.client.request
        self._say = say
        self._entered: dict[str, dict[str, str]] = {}
        """What was typed into each surface's inputs since its last press."""
        self.commands: Table = {
            "/press": ("ID", "press a published button", self._press),
            "/set": ("ID VALUE", "fill in a published input", self._set),
            "/requests": ("", "list the open requests", self._requests),
            "/answer": ("N VALUE", "answer the Nth open request", self._answer),
            "/decline": ("[N]", "decline a request", self._decline),
            "/say": ("TEXT", "send a message, even while a request is open", self.send),
            "/tasks": ("", "list the work in progress", self._tasks),
            "/tell": ("ID TEXT", "send a message to a task", self._tell),
            "/cancel": ("ID", "cancel a task", self._cancel),
            "/schedules": ("[pause|resume|delete ID]", "list the schedules, or change one", self._schedules),
            "/retry": ("", "try the last turn again", self._retry),
            "/model": ("[NAME]", "list the models, or choose one", self._model),
            "/agent": ("[NAME]", "list the agents, or choose one", self._agent),
            **self._policy.commands,
            "/help": ("", "list these commands", self._help),
        }

    @property
    def _session(self) -> str:
        return self._follower.state.id

    async def handle(self, line: str, answering: str | None, *, shell: bool = False) -> None:
        """`answering` is the request that a line which is no command answers. A `shell` line is run."""
        _, word, rest = _FIRST_WORD.split(line, maxsplit=1)
        if word in self.commands:
            await self.commands[word][2](rest.strip())
        elif shell and line[1:].strip():
            await self._request(commands.Shell(self._session, line[1:].strip(), os.urandom(8).hex()))
        elif answering:
            await self._reply(answering, line)
        elif _SNIPPET.fullmatch(word) and (content := await self._snippet(word[1:], rest)) is not None:
            await self.send(content)
        elif line.strip():
            await self.send(line)
        self._follower.catch_up()

    async def _snippet(self, name: str, text: str) -> Json:
        try:
            return await self._request(commands.ExpandSnippet(self._session, name, text))
        except Failure as failure:
            if failure.code != "no_snippet":
                raise
            return None

    async def send(self, content: Json, to: str = "") -> None:
        self._follower.problem = None
        await self._request(commands.Send(self._session, content, self._key_prefix + os.urandom(8).hex(), to=to))

    async def _tell(self, rest: str) -> None:
        task, _, text = rest.partition(" ")
        await self.send(text, self._work(task))

    async def _press(self, name: str) -> None:
        from berry_tui.protocol.surfaces.text import buttons, enter, fields

        found = [(surface, button) for surface in self._follower.state.surfaces.values() for button in buttons(surface)]
        matches = [(surface, one) for surface, one in found if name in (one.id, f"{surface.surface}/{one.id}")]
        if len(matches) != 1:
            known = ", ".join(f"{surface.surface}/{one.id}" for surface, one in matches or found) or "none"
            raise Failure("usage", f"{name!r} does not name one button. There are: {known}.")
        surface, button = matches[0]
        data, key = surface.data, os.urandom(8).hex()
        entered = self._entered.get(surface.surface, {})
        for field in fields(surface) if entered else ():  # It may have lost some of them since.
            if field.id in entered:
                data = enter(surface, data, field.id, entered[field.id])
        await self._request(
            commands.Press(self._session, surface.surface, surface.version, button.component, key, data, button.scope)
        )
        self._entered.pop(surface.surface, None)

    async def _set(self, rest: str) -> None:
        from berry_tui.protocol.surfaces.text import enter, fields

        name, _, text = rest.partition(" ")
        for surface in self._follower.state.surfaces.values():
            if field := next((one for one in fields(surface) if name in (one.id, f"{surface.surface}/{one.id}")), None):
                enter(surface, None, field.id, text)
                self._entered.setdefault(surface.surface, {})[field.id] = text
                return
        raise Failure("usage", f"There is no input {name!r}. An input's id is in brackets after it.")

    async def _requests(self, _: str) -> None:
        requests = self._follower.state.requests.values()
        blocks = [f"[{number}] " + "\n".join(request_lines(request)) for number, request in enumerate(requests, 1)]
        self._say("\n".join(blocks) or "No request is open.")

    def _numbered_request(self, number: str) -> str:
        numbered = {str(number): call for number, call in enumerate(self._follower.state.requests, 1)}
        if number not in numbered:
            raise Failure("usage", f"There is no open request {number!r}. /requests lists them.")
        return numbered[number]

    async def _answer(self, rest: str) -> None:
        number, _, value = rest.partition(" ")
        await self._reply(self._numbered_request(number), value)

    async def _reply(self, call: str, text: str) -> None:
        request = self._follower.state.requests.get(call)
        if request and request.reason != "question":
            self._policy.require_typed(f"'berry answer {self._session}'")
        await self._request(commands.Answer(self._session, call, text, typed=True))

    async def _decline(self, number: str) -> None:
        await self._request(commands.Answer(self._session, self._numbered_request(number or "1"), decline=True))

    async def _tasks(self, _: str) -> None:
        state = self._follower.state
        lines = [
            f"{'  ' * work.id.count('.')}{work.id} {one_line(work.position or work.name)}, "
            + ("needs you" if work.id in state.requests else f"{work.spent.get('calls', 0):g} model calls")
            for work in sorted(state.work.values(), key=lambda work: [int(number) for number in work.id.split(".")])
        ]
        self._say("\n".join(lines) or "Nothing is running.")

    def _work(self, call: str) -> str:
        if call not in self._follower.state.work:
            raise Failure("usage", f"Nothing with the id {call!r} is running. /tasks lists what is.")
        return call

    async def _cancel(self, call: str) -> None:
        await self._request(commands.Cancel(self._session, self._work(call)))

    async def _schedules(self, rest: str) -> None:
        match rest.split():
            case ["pause" | "resume" | "delete" as change, schedule]:
                await self._request(commands.ChangeSchedule(self._session, schedule, change))
            case []:
                schedules = self._follower.state.schedules.values()
                self._say(
                    "\n".join(f"{one.id} {one_line(one.name)}, {one.status}" for one in schedules) or "There are none."
                )
            case _:
                raise Failure("usage", "Use /schedules, or /schedules pause, resume or delete with an id.")

    async def _retry(self, _: str) -> None:
        self._follower.problem = None
        await self._request(commands.Retry(self._session))

    async def _model(self, name: str) -> None:
        if name:
            self._policy.require_typed("--model")
            self._follower.problem = None
            await self._request(commands.ChooseModel(self._session, name))
            self._say(f"· Using {one_line(name)}.")
            return
        for offer in await self._request(commands.ListModels(self._session)):
            size = f" ({offer.download_bytes / 1e6:,.0f} MB to download)" if offer.download_bytes else ""
            self._say(f"/model {one_line(offer.name)}  {one_line(offer.description)}{size}")

    async def _agent(self, name: str) -> None:
        if name:
            self._policy.require_typed("'berry chat AGENT'")
            self._follower.problem = None
            await self._request(commands.ChooseAgent(self._session, name))
            return
        for agent in await self._request(commands.ListAgents(self._session)):
            self._say(f"/agent {one_line(agent.name)}  {one_line(agent.description)}")

    async def _help(self, _: str) -> None:
        self._say("\n".join(f"{f'{name} {words}':<41}{what}" for name, (words, what, _) in self.commands.items()))
