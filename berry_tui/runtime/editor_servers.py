"""Taking the MCP servers that an editor gives its session, without storing any of their secrets.

Any variable, header or address may be a secret, whatever it is called. So an entry that has one is held in memory, and
the session's settings name it by a keyed digest. The editor brings it again whenever it connects.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from berry_tui.base.masking import masked
from berry_tui.base.secrets import remember_secret
from berry_tui.base.values import Json, to_json
from berry_tui.protocol.commands import Open
from berry_tui.protocol.values import EditorServers, Settings
from berry_tui.runtime.environments import Vault
from berry_tui.tools.mcp.entries import EditorEntry, Entry, entries_of, expanded


def take_editor_servers(opening: Open, own: Settings, vault: Vault, held: dict[str, Entry]) -> Settings:
    """The settings that `opening` asks for, given the session's `own`. Entries that may be secret go into `held`.

    A client that is no editor leaves the servers as they are, but for those that a restart has lost.
    """
    if opening.servers is None:
        if opening.again:
            return opening.settings
        entries = own.editor_servers.entries if own.editor_servers else {}
        kept = {name: one for name, one in entries.items() if not isinstance(one, str) or one in held}
        return replace(opening.settings, editor_servers=None if kept == entries else EditorServers(kept))
    declared, problems = entries_of(opening.servers, EditorEntry)
    stored: dict[str, Json] = {}
    for name, entry in declared.items():
        if _may_be_secret(expanded(entry, {})):
            stored[name] = digest = vault.take({name: to_json(entry)}, frozenset({name})).digests[name]
            held[digest] = entry
        else:
            stored[name] = msgspec.json.decode(to_json(entry))
    given = EditorServers(stored, tuple(f"From the editor: {problem}" for problem in problems))
    return replace(opening.settings, editor_servers=given if opening.servers or own.editor_servers else None)


def _may_be_secret(entry: Entry) -> bool:
    """Also has the secrets among its arguments masked, as in `--api-key VALUE`."""
    options = [remember_secret(name * name.startswith("-"), value) for name, value in _options(entry)]
    text = to_json(entry)
    return bool(entry.env or entry.url or any(options) or masked(text) != text)


def _options(entry: Entry) -> Iterator[tuple[str, str]]:
    """Each argument as a value, with the word that may be its name."""
    for before, word in pairwise(("", *map(str, entry.args))):
        name, equals, value = word.partition("=")
        yield (name, value) if equals and word.startswith("-") else (before, word)


def editor_entries(servers: EditorServers, held: Mapping[str, Entry]) -> dict[str, Entry | None]:
    """A session's entries, with None for each that no editor has brought since a restart."""
    return {
        name: held.get(stored) if isinstance(stored, str) else msgspec.convert(stored, EditorEntry)
        for name, stored in servers.entries.items()
    }
