"""How to start an agent that is declared under `[agents]`."""

from berry_tui.base.config import AgentSettings, Config
from berry_tui.base.failure import Failure
from berry_tui.base.placeholders import filled, placeholders
from berry_tui.base.programs import find_program
from berry_tui.base.secrets import remember_secret
from berry_tui.base.text import one_line
from berry_tui.language.other_agents import not_declared
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import user_folder, with_user_folder

AGENT_ERROR = "agent_error"


def settings_of(config: Config, name: str) -> AgentSettings:
    if name not in config.agents:
        raise Failure(AGENT_ERROR, not_declared(name, config.agents))
    return config.agents[name]


def variables_of(settings: AgentSettings, scope: Scope) -> dict[str, str]:
    """Those of any command, and the agent's own. Only through these can it get one of Berry's keys."""
    environment = scope.environment
    environment.require(one.name for value in settings.env.values() for one in placeholders(value))
    own = {name: filled(value, environment.variables) for name, value in settings.env.items()}
    for name, value in own.items():
        remember_secret(name, value)
    return {**environment.for_children, **own}


def command_of(name: str, settings: AgentSettings, scope: Scope) -> list[str]:
    variables = variables_of(settings, scope)
    program, *arguments = (with_user_folder(word, user_folder(variables)) for word in settings.words)
    if not (found := find_program(str(scope.real_folder / program) if "/" in program else program, variables)):
        fix = f"Install it, or give its full path as agents.{name} in config.toml."
        raise Failure(AGENT_ERROR, f"{name} cannot be started: there is no program {one_line(program)!r}. {fix}")
    return [found, *arguments]
