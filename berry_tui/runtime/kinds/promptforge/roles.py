"""Binding a prompt's roles to models, and checking what they require."""

from berry_tui.base.config import Config
from berry_tui.base.failure import Failure
from berry_tui.base.needs import ModelNeed
from berry_tui.base.problem import Problem
from berry_tui.base.values import JsonObject
from berry_tui.language.promptforge.prompt import Role
from berry_tui.language.routine import Routine
from berry_tui.models.connection import ModelInfo
from berry_tui.protocol.events import Purpose, Read
from berry_tui.runtime.setup import Setup
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.step import Step


def need_named(model: str) -> ModelNeed:
    """With no name, the current model."""
    provider, _, id = model.partition("/")
    return ModelNeed(provider, id)


def need_of(routine: Routine, label: str, config: Config) -> ModelNeed:
    chosen = config.promptforge.roles
    return need_named(chosen.get(f"{routine.name}.{label}", chosen.get(label, "")))


def shortfalls(label: str, role: Role, info: ModelInfo) -> list[str]:
    missed = []
    if info.context and info.context < role.min_context:
        missed.append(f"min_context {role.min_context}, but {info.name} has a context of {info.context}")
    elif role.min_context and not info.context and info.provider != "script":
        if info.outage:
            raise info.unmet("")
        fix = "give it as `context` in the model's table in config.toml"
        missed.append(f"min_context {role.min_context}, but the context of {info.name} is unknown; {fix}")
    for keyword, refused in (("thinking", "never"), ("no-thinking", "always")):
        if keyword in role.keywords and info.thinking == refused:
            missed.append(f"{keyword}, but {info.name} {refused} thinks")
    fix = "Choose another model, or give the role its own under [promptforge.roles] in config.toml."
    return [f"the role '{label}' requires {one}. {fix}" for one in missed]


async def unmet_requirements(routine: Routine, setup: Setup) -> list[str]:
    assert routine.prompt
    unmet = list(routine.prompt.unmet)
    for label, role in routine.prompt.roles.items():
        try:
            unmet += shortfalls(label, role, (await setup.select(need_of(routine, label, setup.config))).info)
        except Failure as failure:
            # Without any model the roles stay unbound, which only a prompt that selects one finds out.
            if failure.code == "unmet_requirement":
                unmet.append(f"the role '{label}' cannot be bound. {failure.message}")
            elif failure.code != "no_model":
                raise
    return [f"{routine.file}: unmet requirement: {one}" for one in unmet]


class Binding(Step[Read]):
    """What a prompt learns of its host, or of one `model`. It is recorded, since its Lua may act on any of it."""

    OUTCOME = Read
    INTERRUPTIBLE = False

    def __init__(self, caller: Call, model: str = "") -> None:
        step = caller.next_id()
        super().__init__(caller.run, caller, step, caller.past_of(step))
        self.caller = caller
        self._model = model

    async def act(self) -> Read:
        found = await self.caller.outlast(self, self._one_model if self._model else self._host)
        self.run.delays.end(self.caller.id)
        return Read(self.id, "runtime", found)

    def failed(self, problem: Problem) -> Read:
        return Read(self.id, "runtime", error=problem)

    async def _describe(self, need: ModelNeed) -> JsonObject:
        info = (await self.run.setup.select(need)).info
        return {"id": info.id, "name": info.name, "context": info.context}

    async def _one_model(self) -> JsonObject:
        name = self._model
        if "/" not in name:
            name = f"{(await self.run.setup.select()).info.provider}/{name}"
        return await self._describe(need_named(name)) | {"pinned": name}

    async def _host(self) -> JsonObject:
        run, routine = self.run, self.caller.routine
        assert routine.prompt
        in_chat = self.caller.is_main and run.purpose is Purpose.CHAT
        person = "port" if in_chat else "request" if run.audience.attended else None
        # A record without `outlasts_tools` is of a version in which a tool's failure ended a loop, and replays so.
        host: JsonObject = {
            "roles": {},
            "folder": str(self.caller.scope().folder),
            "person": person,
            "outlasts_tools": True,
        }
        try:
            for label in routine.prompt.roles:
                host["roles"][label] = await self._describe(need_of(routine, label, run.setup.config))
            if in_chat and routine.model:
                host["current"] = await self._describe(ModelNeed())
        except Failure as failure:
            if failure.code != "no_model":
                raise
            host["unbound"] = failure.message
        return host
