"""Contracts: JSON Schema 2020-12, checked on every step.

jsonschema-rs gives the verdict: it is far faster, and its patterns cannot run for ever. jsonschema explains a
refusal, since it finds the branch that a value was meant for. Both are imported on first use.
"""

from functools import cached_property, lru_cache
from typing import Any

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.limits import MAX_PAYLOAD_BYTES
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, JsonObject, fields, to_json
from berry_tui.language.limits import MAX_BACKTRACKS, MAX_PAYLOAD_DEPTH
from berry_tui.language.paths import path_of

_EXPLAINED_BYTES = 20_000
"""Past this size jsonschema would hold up the event loop."""
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
"""jsonschema says "too long" of these, and not how long it may be."""
_KEPT = 2048
_encode = msgspec.json.Encoder().encode


def compile_schema(schema: Json) -> Any:
    """Raises ValueError for a schema that cannot be used."""
    import jsonschema_rs

    options = jsonschema_rs.FancyRegexOptions(backtrack_limit=MAX_BACKTRACKS)
    try:
        return jsonschema_rs.Draft202012Validator(schema, offline=True, validate_formats=False, pattern_options=options)
    except jsonschema_rs.ReferencingError as error:
        raise ValueError(str(error)) from error


class Contract:
    def __init__(self, schema: JsonObject) -> None:
        self.schema = schema

    @cached_property
    def _validator(self) -> Any:
        try:
            return compile_schema(self.schema)
        except ValueError as error:
            reason = one_line(str(error).partition("\n")[0])
            raise Failure("schema", f"The schema cannot be used: {reason}. Correct it.") from error

    def violation(self, value: Json) -> str | None:
        """What is wrong with `value`, and where in it. Raises a Failure if the schema cannot be used."""
        if value == {} and self.schema == fields():
            return None  # Each chat makes such a call, and need not load the validator for it.
        try:
            if self._validator.is_valid(value):
                return None
            error = next(self._validator.iter_errors(value))
        except ValueError as unusable:
            return f"$ is not JSON that can be checked: {unusable}"
        place, message = error.instance_path, error.message
        if "backtracking" in message[-60:]:
            keyword = path_of(tuple(error.schema_path))
            message = f"the schema's pattern at {keyword} backtracks too much and was stopped; simplify the pattern"
        elif explained := self._explain(value):
            place, message = explained
        if len(message) > 400:
            message = f"{message[:150]} … {message[-240:]}"
        return f"{one_line(path_of(tuple(place)))}: {one_line(message, 400)}"

    def _explain(self, value: Json) -> tuple[list[str | int], str] | None:
        # jsonschema matches with `re`, which cannot be stopped.
        if '"pattern' in to_json(self.schema) or len(_encode(value)) > _EXPLAINED_BYTES:
            return None
        from jsonschema import Draft202012Validator
        from jsonschema.exceptions import best_match
        from referencing import Registry

        try:
            error = best_match(Draft202012Validator(self.schema, registry=Registry()).iter_errors(value))
        except RecursionError:
            return None
        if error is None:
            return None
        choice = error.parent or error
        branches: Json = choice.validator_value if choice.validator in ("oneOf", "anyOf") else ()
        if branches and all(isinstance(branch, dict) and "const" in branch for branch in branches):
            allowed = to_json([branch["const"] for branch in branches])
            return list(choice.absolute_path), f"{to_json(choice.instance)} is not one of {allowed}"
        # It quotes values as Python writes them, and the reader wrote JSON.
        message = error.message
        if message.startswith(quoted := repr(error.instance)):
            message = to_json(error.instance) + message.removeprefix(quoted)
        if error.validator in ("enum", "const"):
            message = message.replace(repr(error.validator_value), to_json(error.validator_value))
        elif error.validator in _COUNTS:
            message += f" ({error.validator} is {error.validator_value})"
        return list(error.absolute_path), message


_by_identity: dict[int, tuple[JsonObject, Contract]] = {}


def contract(schema: JsonObject) -> Contract:
    """The contract of a schema that is never changed afterwards."""
    if known := _by_identity.get(id(schema)):
        return known[1]
    if len(_by_identity) >= _KEPT:
        _by_identity.clear()
    made = _by_content(_encode(schema))
    # Holding the schema keeps its id from passing to another object.
    _by_identity[id(schema)] = schema, made
    return made


@lru_cache(maxsize=_KEPT)
def _by_content(encoded: bytes) -> Contract:
    return Contract(msgspec.json.decode(encoded))


def check_payload(value: Json) -> None:
    """Refuse an input or a result that is too large, too deep or not JSON."""
    try:
        encoded = _encode(value)
    except RecursionError:
        raise _too_deep() from None
    except (TypeError, ValueError) as error:
        raise Failure("not_json", f"The value is not JSON: {one_line(str(error))}. Pass plain data.") from error
    if len(encoded) <= 2 * MAX_PAYLOAD_DEPTH:
        return
    if len(encoded) > MAX_PAYLOAD_BYTES:
        raise Failure(
            "too_large",
            f"The value is {len(encoded):,} bytes of JSON, over the limit of {MAX_PAYLOAD_BYTES >> 20} MiB. "
            "Pass it in pieces, or pass a file's path.",
        )
    if isinstance(value, str) or encoded.count(b"[") + encoded.count(b"{") <= MAX_PAYLOAD_DEPTH:
        return
    containers = (dict, list, tuple)
    level = [value] if isinstance(value, containers) else []
    for _ in range(MAX_PAYLOAD_DEPTH):
        level = [
            part
            for whole in level
            for part in (whole.values() if isinstance(whole, dict) else whole)
            if isinstance(part, containers)
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> Failure:
    return Failure("too_large", f"The value's nesting is deeper than {MAX_PAYLOAD_DEPTH} levels. Flatten it.")
