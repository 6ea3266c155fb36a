"""Whether a file still parses, for the languages that Python itself can read. Nothing is run."""

import ast
import json
import tomllib
from collections.abc import Callable
from pathlib import PurePath

from berry_tui.base.text import one_line

MOST_CHARACTERS = 200_000

_PARSERS: dict[str, Callable[[str], object]] = {".py": ast.parse, ".json": json.loads, ".toml": tomllib.loads}


def syntax_fault(path: str, text: str) -> str:
    parse = _PARSERS.get(PurePath(path).suffix)
    try:
        if parse and len(text) <= MOST_CHARACTERS:
            parse(text)
    except SyntaxError as error:
        return f"{error.msg}, in line {error.lineno}: {one_line(error.text or '')}"
    except ValueError as error:
        return one_line(str(error))
    except (RecursionError, MemoryError):
        pass  # It is too deep to tell.
    return ""
