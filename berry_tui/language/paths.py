"""Singular JSONPath queries (RFC 9535), and the `next` transfers that are made of them."""

import re
from functools import lru_cache

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.base.values import Json, to_json
from berry_tui.base.yaml_values import Place
from berry_tui.language.limits import MAX_PATH_CHARACTERS
from berry_tui.language.routine import Next

LITERAL = "$literal"

# Nearly every path has this form, which spares loading the JSONPath library.
_STEP = re.compile(r"\.([A-Za-z_][A-Za-z0-9_]*)|\[(0|-?[1-9][0-9]{0,8})\]")
_PLAIN = re.compile(rf"\$(?:{_STEP.pattern})*")


@lru_cache(maxsize=4096)
def steps(path: str) -> Place:
    """The keys and indexes of a singular query."""
    if len(path) > MAX_PATH_CHARACTERS:
        raise Failure("path", f"the path is longer than {MAX_PATH_CHARACTERS} characters; shorten it")
    if _PLAIN.fullmatch(path):
        return tuple(name or int(index) for name, index in _STEP.findall(path))
    import jsonpath_rfc9535 as jsonpath

    try:
        query = jsonpath.compile(path)
    except (jsonpath.JSONPathError, ValueError, RecursionError) as error:
        raise Failure("path", f"{path} is not a JSONPath; write it like $.input.items[0]['odd key']") from error
    if not query.singular_query():
        raise Failure("path", f"{path} can select several values; use only names and single indexes")
    selectors: list[Json] = [segment.selectors[0] for segment in query.segments]
    return tuple(selector.name if hasattr(selector, "name") else selector.index for selector in selectors)


def path_of(place: Place) -> str:
    return "$" + "".join(
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{to_json(step)}]" for step in place
    )


def select(path: str, root: Json) -> Json:
    value = root
    for step in steps(path):
        if isinstance(step, str):
            found = isinstance(value, dict) and step in value
        else:
            found = isinstance(value, list | tuple) and -len(value) <= step < len(value)
        if not found:
            raise Failure("missing_selection", f"{path} selects nothing: {_lack(value, step)}.")
        value = value[step]
    return value


def _lack(value: Json, step: str | int) -> str:
    if isinstance(value, dict):
        return f"there is no {to_json(step)} among the keys {one_line(to_json(list(value)))}"
    if isinstance(value, list | tuple):
        return f"there is no {to_json(step)} in a list of {len(value)}"
    return f"there is no {to_json(step)} in {'text' if isinstance(value, str) else to_json(value)}"


def follow(next: Next, input: Json, output: Json) -> tuple[str, Json] | None:
    """Where a position goes and with what input, or None if the call ends with its output."""
    root = {"input": input, "output": output}
    target: str | None = next.to
    if next.select:
        label = select(next.select, root)
        if not isinstance(label, str) or label not in next.cases:
            raise Failure(
                "unknown_case",
                f"{next.select} is {one_line(to_json(label))}, but next.cases has only the strings "
                f"{', '.join(map(to_json, next.cases))}. Add a case for it, or narrow the output.",
            )
        target = next.cases[label]
    return None if target is None else (target, _construct(next.input, root))


def _construct(tree: Json, root: Json) -> Json:
    if isinstance(tree, str):
        return select(tree, root)
    if isinstance(tree, list):
        return [_construct(item, root) for item in tree]
    if isinstance(tree, dict):
        return tree[LITERAL] if LITERAL in tree else {key: _construct(item, root) for key, item in tree.items()}
    return tree
