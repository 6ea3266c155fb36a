"""Binding a prompt's roles to models, and checking what they require."""

from typing import TYPE_CHECKING

from berry_tui.base.config import Config
from berry_tui.base.failure import Failure, Problem
from berry_tui.base.needs import ModelNeed
from berry_tui.base.values import JsonObject
from berry_tui.language.promptforge.prompt import Role
from berry_tui.language.routine import Routine
from berry_tui.models.catalog import Catalog
from berry_tui.models.connection import ModelInfo
from berry_tui.protocol.events import Read
from berry_tui.runtime.step import Step

if TYPE_CHECKING:
    from berry_tui.runtime.call import Call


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
    for keyword, refused in (("thinking", "never"), ("no-thinking", "always")):
        if keyword in role.keywords and info.thinking == refused:
            missed.append(f"{keyword}, but {info.name} {refused} thinks")
    fix = "Choose another model, or give the role its own under [promptforge.roles] in config.toml."
    return [f"the role '{label}' requires {one}. {fix}" for one in missed]


async def unmet_requirements(routine: Routine, config: Config, catalog: Catalog) -> list[str]:
    assert routine.prompt
    unmet = list(routine.prompt.unmet)
    for label, role in routine.prompt.roles.items():
        try:
            unmet += shortfalls(label, role, (await catalog.select(need_of(routine, label, config))).info)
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
    caller: "Call"

    def __init__(self, caller: "Call", model: str = "") -> None:
        step = caller.next_id()
        super().__init__(caller.run, caller, step, caller.past_of(step))
        self._model = model

    async def act(self) -> Read:
        return Read(self.id, "runtime", await (self._one_model() if self._model else self._host()))

    def failed(self, problem: Problem) -> Read:
        return Read(self.id, "runtime", error=problem)

    async def _describe(self, need: ModelNeed) -> JsonObject:
        info = (await self.session.setup.catalog.select(need)).info
        return {"id": info.id, "name": info.name, "context": info.context}

    async def _one_model(self) -> JsonObject:
        name = self._model
        if "/" not in name:
            name = f"{(await self.session.setup.catalog.current()).info.provider}/{name}"
        return await self._describe(need_named(name)) | {"pinned": name}

    async def _host(self) -> JsonObject:
        session, routine = self.session, self.caller.routine
        assert routine.prompt
        in_chat = self.caller.is_main and self.run.started.mode == "chat"
        person = "port" if in_chat else "request" if session.attended else None
        host: JsonObject = {"roles": {}, "folder": session.state.settings.folder, "person": person}
        try:
            for label in routine.prompt.roles:
                host["roles"][label] = await self._describe(need_of(routine, label, session.setup.config))
            if in_chat and routine.model:
                host["current"] = await self._describe(ModelNeed())
        except Failure as failure:
            if failure.code != "no_model":
                raise
            host["unbound"] = failure.message
        return host
