"""Refusing a command that its sender may not give, or whose values are nothing that Berry could store or look up."""

import os
import re
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.limits import DEFAULT_LIMITS, Limits
from berry_tui.base.masking import masked
from berry_tui.base.offspring import started_by_berry
from berry_tui.base.text import one_line
from berry_tui.language.schemas import check_payload
from berry_tui.protocol import commands

LARGEST_NUMBER = 1 << 53
LONGEST_NAME_CHARACTERS = 4096

_CALL = re.compile(r"[0-9]{1,15}(\..*)?")
_NAMES = ("session", "name", "entry", "trace", "key", "folder", "agent", "model", "replies")
_NOT_ONLY_THE_PERSONS = (
    *(commands.Send, commands.Deliver, commands.Start, commands.Resume, commands.Rename, commands.Follow),
    *(commands.ListAgents, commands.ListModels, commands.ListGrants, commands.ListSnippets, commands.ExpandSnippet),
)


def check_command(command: commands.Command[Any]) -> None:
    for field in command.__struct_fields__:
        _check_field(field, getattr(command, field))
    match command:
        case commands.Open(settings=settings) | commands.StartResident(settings=settings):
            for field in settings.__struct_fields__:
                _check_field(field, getattr(settings, field))
            _check_rules(*settings.grants)
        case commands.AddGrant(grant=grant):
            _check_rules(grant.rule)
        case commands.Trace(call=call) | commands.Follow(call=call) | commands.Older(call=call):
            if not _CALL.fullmatch(call) and (call or isinstance(command, commands.Trace)):
                raise Failure("usage", f"'{one_line(call, 40)}' is not the id of a call. Give one such as 3 or 3.1.")


def check_sender(command: commands.Command[Any]) -> None:
    """Refuse what only the person may ask for, when it comes from a program that Berry started."""
    if isinstance(command, commands.SessionCommand | commands.StartResident) and not (
        isinstance(command, _NOT_ONLY_THE_PERSONS) or getattr(command, "change", "") in ("pause", "delete")
    ):
        raise only_the_person()


def require_person(home: Home) -> None:
    """For a command that acts without the host: refuse it if Berry started this process."""
    if started_by_berry(os.getpid(), home):
        raise only_the_person()


def only_the_person() -> Failure:
    return Failure(
        "refused",
        "Only the person can do that, and this command was started by Berry. Run it in a terminal of your own.",
    )


def _check_field(field: str, value: Any) -> None:
    if field in ("value", "data", "input"):
        check_payload(value)
    elif field == "limits":
        _check_limits(value)
    elif field == "paths" or field in _NAMES:
        for name in value if field == "paths" else (value,):
            if len(name) > LONGEST_NAME_CHARACTERS:
                what = "path" if field == "paths" else field
                raise Failure("usage", f"The {what} is longer than {LONGEST_NAME_CHARACTERS:,} characters. Shorten it.")
            if "\0" in name:
                raise Failure("usage", f"There is a NUL character in the {field}. Take it out.")
    elif field != "content" and isinstance(value, int) and abs(value) > LARGEST_NUMBER:
        raise Failure("usage", f"The {field} is out of range. Give a smaller number.")


def _check_rules(*rules: str) -> None:
    if rule := next((masked(rule) for rule in rules if masked(rule) != rule), None):
        fix = "End the rule before it, or name its variable instead"
        raise Failure("usage", f"The rule {one_line(rule, 80)!r} holds a secret, and Berry stores none. {fix}.")


def _check_limits(limits: Limits) -> None:
    for name, limit in limits.items():
        if name not in DEFAULT_LIMITS:
            raise Failure("usage", f"There is no limit '{one_line(name, 40)}'. Use one of {', '.join(DEFAULT_LIMITS)}.")
        if limit <= 0 or (name == "concurrency" and limit < 1):
            raise Failure("usage", f"The limit {name} cannot be {limit:g}. Raise it.")
