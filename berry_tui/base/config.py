"""`config.toml`. No message repeats a value from the file, since that value may be a key pasted in the wrong place."""

import math
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar, cast, get_args, get_origin

import msgspec
from msgspec import Meta, Struct, field

from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.limits import COST_PER_DAY, DEFAULT_LIMITS, Limits
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import fence_fix, nearest, one_line

MAX_KEY_PARTS = 64
AGENT_NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
BASE_URL = lazy_pattern(r"https?://([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/[^\s?#]*)?")
PROVIDER_URL = BASE_URL.pattern + r"(\?(?i:(?!.*(key|token|secret|password|auth|sig|code)[\w-]*=))[\w.~%&=+:-]+)?"
"""A provider's address may have a query, such as Azure's `?api-version=`, but not one that holds a key."""
HEADER_NAME = r"(?i:(?!(content-length|transfer-encoding|accept-encoding)$))[A-Za-z0-9!#$%&'*+.^_`|~-]+"

Count = Annotated[int, Meta(gt=0, description="a whole number above zero")]
Amount = Annotated[float, Meta(ge=0, le=1e12, description="a number, zero or more")]
ModelName = Annotated[str, Meta(pattern=r"^$|^[^/\s]+/\S", description='a name of the form "PROVIDER/ID"')]
Rule = Annotated[str, Meta(pattern=r"^[^:\s]+(:.|\Z)", description='a rule of the form "TOOL" or "TOOL:SUBJECT"')]
HookEvent = Literal["before_tool", "after_tool", "message", "turn_end", "session_start"]

_LONG_KEY = lazy_pattern(
    rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.|(?!))*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}"""
)
_KEY_FIELD = lazy_pattern(r"(?i)(key|token|secret|password|authorization)$")
_VARIABLE = lazy_pattern(r"|[A-Za-z_]\w{0,19}|[A-Z0-9]*_[A-Z0-9_]+", re.ASCII)
_KEY_ADVICE = (
    "Keys do not belong in this file. Put the key in an environment variable and give that variable's name as "
    "api_key_env, or give a command that prints it as api_key_cmd"
)
_SECRET_ADVICE = (
    "Secrets do not belong in this file. Give the name of a variable that holds it as env, or a command that prints "
    "it as cmd"
)
_HOST_RULE = lazy_pattern(r"((\*\.)?[\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:.]*")
_KINDS = {str: "text in quotes", bool: "true or false", float: "a number"}


class Price(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: Amount = 0
    output: Amount = 0
    cached: Amount | None = None
    cache_write: Amount | None = None


class ModelSettings(Struct, frozen=True, omit_defaults=True):
    """What is known of one model. A field that is None is taken from its server, or from a default."""

    id: str | None = None
    context: Count | None = None
    max_output_tokens: Count | None = None
    thinking: Literal["never", "always", "switchable"] | None = None
    thinking_budget: bool | None = None
    efforts: tuple[str, ...] | None = None
    tools: bool | None = None
    small: bool | None = None
    input_modalities: tuple[str, ...] | None = None
    supported_parameters: tuple[str, ...] | None = None
    tool_choice: tuple[str, ...] | None = None
    structured_output: bool | None = None
    price: Price | None = None
    long_prompt: Count | None = None
    long_price: Price | None = None
    route: tuple[str, ...] | None = None

    def over(self, other: "ModelSettings") -> "ModelSettings":
        stated = {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}
        return msgspec.structs.replace(other, **stated)


class ProviderSettings(Struct, frozen=True):
    api: Literal["openai-chat", "openai-responses", "anthropic", "system-one"] | None = None
    base_url: str = ""
    api_key_env: str = ""
    api_key_cmd: str = ""
    headers: dict[str, str] = {}
    models: dict[str, ModelSettings] = {}


class ModelChoices(Struct, frozen=True):
    default: ModelName = ""
    classifier: ModelName = ""
    pool: tuple[ModelName, ...] = ()


class Permissions(Struct, frozen=True):
    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    mode: Literal["read-only", "ask", "accept-edits", "auto"] = "auto"
    """For a new chat in a terminal or an editor. Only the person's own file sets it."""


class SearchSettings(Struct, frozen=True):
    service: Literal["searxng", "brave"] | None = None
    base_url: str = ""
    api_key_env: str = "BRAVE_API_KEY"


class SecretSettings(Struct, frozen=True):
    env: str = ""
    cmd: str = ""
    hosts: tuple[str, ...] = ()
    """Those that may be sent it, written as in rules."""
    header: str = ""
    """The header that holds it. Without one, it is sent as a bearer token."""


class HookSettings(Struct, frozen=True):
    on: HookEvent | None = None
    tools: tuple[str, ...] = ()
    routine: str = ""
    command: str = ""
    timeout: Annotated[float, Meta(ge=0, le=86_400, description="a number of seconds, up to 86400")] = 0
    sandbox: bool | None = None
    """Left out, it is true for a command that runs the project's code."""


class AgentSettings(Struct, frozen=True):
    """Another agent, which speaks ACP. Text in place of the table is its `command`."""

    command: str = ""
    description: str = ""
    env: dict[str, str] = {}
    auth: str = ""
    """One of its own ways to sign in."""
    mode: str = ""
    """One of its own modes."""

    @property
    def words(self) -> list[str]:
        import shlex

        return shlex.split(self.command)


class UiSettings(Struct, frozen=True):
    theme: str = ""
    keys: dict[str, str] = {}


class HostSettings(Struct, frozen=True):
    idle_seconds: Amount = 300
    webhook_port: Annotated[int, Meta(ge=0, le=65535, description="a port, up to 65535")] = 0


class UndoSettings(Struct, frozen=True):
    storage_mb: Amount = 10_000


class PromptSettings(Struct, frozen=True):
    roles: dict[str, ModelName] = {}
    """By `ROLE`, or by `PROMPT.ROLE`."""
    tools: dict[str, str] = {}
    """The routine or host tool at each tool path."""


class Config(Struct, frozen=True):
    models: ModelChoices = field(default_factory=ModelChoices)
    providers: dict[str, ProviderSettings] = {}
    limits: Limits = {}
    """Only those that the file sets."""
    permissions: Permissions = field(default_factory=Permissions)
    search: SearchSettings = field(default_factory=SearchSettings)
    secrets: dict[str, SecretSettings] = {}
    hooks: tuple[HookSettings, ...] = ()
    agents: dict[str, AgentSettings] = {}
    ui: UiSettings = field(default_factory=UiSettings)
    host: HostSettings = field(default_factory=HostSettings)
    undo: UndoSettings = field(default_factory=UndoSettings)
    promptforge: PromptSettings = field(default_factory=PromptSettings)


_DEFAULTS = Config()

Table = TypeVar("Table", bound=Struct)


@lru_cache(maxsize=8)
def _file_of(home: Home) -> str:
    return str(home.config_file)


def load_config(home: Home) -> Config:
    """The configuration as it is on disk now. An unchanged file costs one `stat`."""
    return read_kept(_file_of(home), _parse) or _DEFAULTS


def read_table(kind: type[Table], value: object, where: str) -> Table:
    """`value` as a `kind`, or a ValueError that names the key at fault and what it takes."""
    return cast(Table, _read(kind, value, where))


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    # The parser's time and memory grow with the square of a key's parts.
    if _LONG_KEY.search(text):
        raise ValueError(f"a dotted key has more than {MAX_KEY_PARTS} parts. Shorten it")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "replace no-break spaces with plain ones" if "\xa0" in text else "text goes in quotes"
        hint = fence_fix(text) or hint
        raise ValueError(f"{error}. Correct the TOML there; {hint}") from None
    except RecursionError:
        raise ValueError("its lists or tables are nested too deeply. Flatten them") from None


def _parse(text: str) -> Config:
    document = parse_toml(text)
    config = read_table(Config, document, "")
    for name, amount in config.limits.items():
        if name not in (known := (*DEFAULT_LIMITS, COST_PER_DAY)):
            raise _unknown(name, "limits", known)
        if not 0 < amount < math.inf:
            raise ValueError(f"limits.{name} must be a number above zero")
        if name not in ("cost", "deadline", COST_PER_DAY) and amount % 1:
            raise ValueError(f"limits.{name} must be a whole number")
        config.limits[name] = document["limits"][name]
    for name, provider in config.providers.items():
        _check_provider(name, provider)
    _check_search(config.search)
    check_hooks(config.hooks)
    for name, secret in config.secrets.items():
        _check_secret(_inside("secrets", name), secret)
    for name, agent in config.agents.items():
        _check_agent(name, agent)
    for path in config.promptforge.tools:
        if not re.fullmatch(r"[^/\s]+/[^/\s]+/[^/\s]+", path):
            raise ValueError(f'{_inside("promptforge.tools", path)} is no tool path. Write it like "acme/notes/find"')
    return config


def _check_provider(name: str, provider: ProviderSettings) -> None:
    where = _inside("providers", name)
    if name == "local" or not re.fullmatch(r"[^/\s]+", name):
        raise ValueError(f'{where} needs another name: one without a slash or a space, and not "local"')
    if not _VARIABLE.fullmatch(provider.api_key_env):
        raise ValueError(f"{where}.api_key_env is not the name of a variable. {_KEY_ADVICE}")
    if provider.base_url and not re.fullmatch(PROVIDER_URL, provider.base_url):
        raise ValueError(
            f'{where}.base_url must be an address like "http://127.0.0.1:8080/v1", with no password or key in it'
        )
    if not all(re.fullmatch(HEADER_NAME, name) for name in provider.headers):
        raise ValueError(f'{where}.headers has a name that cannot be set. Write each like x-team = "${{TEAM}}"')
    if provider.api_key_env and provider.api_key_cmd:
        raise ValueError(f"{where} has both api_key_env and api_key_cmd. Keep one")


def _check_search(search: SearchSettings) -> None:
    if not (search.api_key_env and _VARIABLE.fullmatch(search.api_key_env)):
        raise ValueError("search.api_key_env is not the name of a variable. Put the key in one, and give its name")
    if (search.base_url or search.service == "searxng") and not BASE_URL.fullmatch(search.base_url):
        raise ValueError('search.base_url must be an address like "http://127.0.0.1:8888", with no password or query')


def check_hooks(hooks: tuple[HookSettings, ...]) -> None:
    for index, hook in enumerate(hooks):
        if not hook.on:
            raise ValueError(f"hooks[{index}] needs `on`: {_described(HookEvent)}")
        if bool(hook.routine) == bool(hook.command.strip()) or "\0" in hook.command:
            raise ValueError(f"hooks[{index}] needs exactly one of routine and command")
        if hook.tools and not hook.on.endswith("_tool"):
            raise ValueError(f"hooks[{index}].tools is only for before_tool and after_tool. Remove it")


def _check_secret(where: str, secret: SecretSettings) -> None:
    if bool(secret.env) == bool(secret.cmd):
        raise ValueError(f"{where} needs exactly one of env and cmd. {_SECRET_ADVICE}")
    if not _VARIABLE.fullmatch(secret.env):
        raise ValueError(f"{where}.env is not the name of a variable. {_SECRET_ADVICE}")
    if secret.header and (not re.fullmatch(HEADER_NAME, secret.header) or secret.header.lower() == "host"):
        raise ValueError(f'{where}.header must be only the name of a header, like "X-Api-Key"')
    for index, host in enumerate(secret.hosts):
        if not _HOST_RULE.fullmatch(host):
            examples = '"api.example.com", "*.example.com" or "127.0.0.1:8080"'
            raise ValueError(f"{where}.hosts[{index}] must be a host with no scheme or path, like {examples}")


def _check_agent(name: str, agent: AgentSettings) -> None:
    where = _inside("agents", name)
    if not re.fullmatch(AGENT_NAME, name):
        raise ValueError(f"{where} needs another name: up to 40 ASCII letters, digits, _ and -")
    try:
        words = agent.words
    except ValueError:
        raise ValueError(f"{where} has an open quote or a last backslash in its command. Close or remove it") from None
    if not (words and words[0]):
        raise ValueError(f'{where} needs the command that starts it as an ACP agent, like "opencode acp"')
    if re.match(r"\w+=", words[0]):
        raise ValueError(f'{where} is run without a shell. Put its variables in env, like env = {{NAME = "value"}}')


def _read(kind: Any, value: object, where: str) -> object:
    if kind is AgentSettings and not isinstance(value, dict):
        return AgentSettings(cast(str, _read(str, value, where)))
    if type(None) in get_args(kind):
        kind = get_args(kind)[0]
    is_struct = isinstance(kind, type) and issubclass(kind, Struct)
    if is_struct or get_origin(kind) is dict:
        if not isinstance(value, dict):
            raise ValueError(f"{where} must be a table of keys and values")
        if not is_struct:
            return {key: _read(get_args(kind)[1], item, _inside(where, key)) for key, item in value.items()}
        fields = kind.__annotations__
        for key in value:
            if key not in fields:
                raise _unknown(key, where, tuple(fields))
        return kind(**{key: _read(fields[key], item, _inside(where, key)) for key, item in value.items()})
    if get_origin(kind) is tuple:
        if not isinstance(value, list):
            raise ValueError(f"{where} must be a list in square brackets")
        return tuple(_read(get_args(kind)[0], item, f"{where}[{index}]") for index, item in enumerate(value))
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        raise ValueError(f"{where} must be {_described(kind)}") from None


def _described(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(f'"{option}"' for option in get_args(kind))
    return str(get_args(kind)[1].description) if get_origin(kind) is Annotated else _KINDS[kind]


def _inside(where: str, key: str) -> str:
    return f"{where}.{one_line(key, 60)}" if where else one_line(key, 60)


def _unknown(key: str, where: str, known: tuple[str, ...]) -> ValueError:
    place = _inside(where, key)
    if where.startswith("secrets.") and (key == "value" or _KEY_FIELD.search(key)):
        return ValueError(f"{place} is not allowed. {_SECRET_ADVICE}")
    if _KEY_FIELD.search(key) and where != "ui":
        return ValueError(f"{place} is not allowed. {_KEY_ADVICE}")
    if guess := nearest(key, known):
        return ValueError(f"{place} is not a known key. Change it to {guess}")
    return ValueError(f"{place} is not a known key. Use one of {', '.join(known)}")
