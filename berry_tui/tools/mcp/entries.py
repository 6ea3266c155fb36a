"""The usual `{"mcpServers": …}` file."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.json_files import parse_settings
from berry_tui.base.kept import read_kept
from berry_tui.base.masking import remember_key
from berry_tui.base.network import require_proxy
from berry_tui.base.placeholders import filled, placeholders
from berry_tui.base.secrets import remember_secret
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, as_text

MOST_CHARACTERS = 100_000

_FOREIGN = re.compile(r"[^A-Za-z0-9_-]")
_EXAMPLE = '{"mcpServers": {"NAME": {"command": "…"}}}'


class OAuth(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """How to sign in to a server that does not let Berry register itself. Most need none of this."""

    client_id: str = ""
    client_secret: str = ""
    private_key: str = ""
    signing_algorithm: str = "RS256"
    client_metadata_url: str = ""
    issuer: str = ""
    scopes: str | tuple[str, ...] = ()
    callback_port: Annotated[int, Meta(ge=0, le=65535)] = 0
    grant_type: Literal["authorization_code", "client_credentials"] = "authorization_code"

    def __post_init__(self) -> None:
        if self.unattended and not (self.client_id and self.issuer and (self.client_secret or self.private_key)):
            raise ValueError('client_credentials needs "issuer", "clientId", and "clientSecret" or "privateKey"')

    @property
    def unattended(self) -> bool:
        """The client signs in as itself, without the person."""
        return self.grant_type == "client_credentials"

    @property
    def scope_list(self) -> list[str]:
        return (self.scopes if isinstance(self.scopes, str) else " ".join(self.scopes)).split()

    @property
    def texts(self) -> dict[str, str]:
        """The fields in which `${NAME}` is filled in."""
        names = "client_id", "client_secret", "private_key", "client_metadata_url", "issuer"
        return {name: getattr(self, name) for name in names}


class Entry(Struct, frozen=True, omit_defaults=True):
    """One server as it is declared. Keys that only other clients know are passed over."""

    command: str = ""
    args: tuple[str | int | float, ...] = ()
    env: dict[str, str | int | float | bool] = {}
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    disabled: bool = False
    oauth: OAuth | bool | None = None

    @property
    def may_sign_in(self) -> bool:
        """Not if the entry brings credentials of its own, which a token would replace."""
        has_own = "authorization" in map(str.lower, self.headers) or re.match(r"[^/]*//[^/?#]*@", self.url)
        return bool(self.url) and self.oauth is not False and not has_own


class EditorEntry(Entry, frozen=True):
    """A server that an editor gives its session. Its values are final, so `${NAME}` in them is only text."""


class Declared(NamedTuple):
    entries: dict[str, Entry]
    problems: list[str]
    """Why a server, or a whole file, was left out."""


def parse_servers(text: str) -> Declared:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(f"it is longer than {MOST_CHARACTERS:,} characters. Keep only the servers in it")
    document = parse_settings(text, _unique)
    if document == {}:
        return Declared({}, [])
    if not isinstance(document, dict) or not isinstance(document.get("mcpServers"), dict):
        raise ValueError(f"it names no servers. Write {_EXAMPLE}")
    return entries_of(document["mcpServers"].items())


def declared_in(file: Path, parse: Callable[[str], Declared] = parse_servers) -> Declared:
    try:
        entries, problems = read_kept(file, parse) or Declared({}, [])
    except Failure as failure:
        return Declared({}, [f"{failure.message} Until then its MCP servers are left out."])
    return Declared(entries, [f"{file}: {problem}" for problem in problems])


def server_name(written: str) -> str:
    """A server's name is one part of its tools' names, and of rules."""
    return _FOREIGN.sub("_", written)[:64] or "_"


def entries_of(servers: Iterable[tuple[str, Json]], kind: type[Entry] = Entry) -> Declared:
    declared = Declared({}, [])
    for written, value in servers:
        name = server_name(written)
        try:
            if name in declared.entries:
                raise ValueError(f"another is called {name} too. Rename one")
            if not (entry := _entry(value, kind)).disabled:
                declared.entries[name] = entry
        except ValueError as error:
            declared.problems.append(f"the MCP server {name} is left out: {one_line(str(error))}.")
    return declared


def _unique(pairs: Iterable[tuple[str, Json]]) -> JsonObject:
    value: JsonObject = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key {one_line(key, 60)!r} is there twice. Keep one")
        value[key] = item
    return value


def _entry(value: Json, kind: type[Entry]) -> Entry:
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if item is not None}
    entry = msgspec.convert(value, kind)
    if bool(entry.command) == bool(entry.url) and not entry.disabled:
        raise ValueError('it needs either "command" or "url". Give one')
    msgspec.json.encode(entry)  # It refuses text that no process could be given.
    return entry


def expanded(entry: Entry, variables: Mapping[str, str]) -> Entry:
    """With `${NAME}` and `${NAME:-default}` filled in, and every value as text."""

    def fill(value: Json) -> str:
        if isinstance(entry, EditorEntry):
            return as_text(value)
        for name, default in placeholders(text := as_text(value)):
            if name not in variables and default is None:
                fix = "Set it and open the session anew."
                raise Failure("config", f"its entry uses ${{{name}}}, which is not set. {fix}")
            _noted(name, variables.get(name) or default or "")
        return filled(text, variables)

    if isinstance(oauth := entry.oauth, OAuth):
        texts: JsonObject = {name: _noted(name, fill(text)) for name, text in oauth.texts.items()}
        try:
            oauth = replace(oauth, **texts)
        except ValueError as error:
            raise Failure("config", f"{error}, and one is empty. Set it and open the session anew.") from None
    return replace(
        entry,
        oauth=oauth,
        command=fill(entry.command),
        args=tuple(map(fill, entry.args)),
        env={name: _noted(name, fill(value)) for name, value in entry.env.items()},
        cwd=fill(entry.cwd),
        url=fill(entry.url),
        headers={name: _noted(name, fill(value)) for name, value in entry.headers.items()},
    )


def _noted(name: str, value: str) -> str:
    """Gives the value back, and has it masked if it is a secret."""
    # Entries spell names in their own ways, such as apiKey.
    if remember_secret(re.sub("(?<=[a-z])(?=[A-Z])", "_", name), value):
        remember_key(value.removeprefix("Bearer "))
    return value


def require_secrets(entry: Entry, environment: Environment) -> None:
    """Fail if a `${NAME}` that the entry uses, or its proxy, is a missing secret. `entry` is as it was declared."""
    if not isinstance(entry, EditorEntry):
        texts = (entry.command, *entry.args, *entry.env.values(), entry.cwd, entry.url, *entry.headers.values())
        texts += tuple(entry.oauth.texts.values()) if isinstance(entry.oauth, OAuth) else ()
        environment.require(one.name for text in texts for one in placeholders(as_text(text)))
    if entry.url:
        require_proxy(filled(entry.url, environment.variables), environment)
