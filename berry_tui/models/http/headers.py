"""The further headers of a session's requests to one provider."""

import re
from collections.abc import Mapping

from berry_tui.base.config import HEADER_NAME
from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.key_variables import header_lines, header_value, remember_header
from berry_tui.base.placeholders import placeholders
from berry_tui.base.text import one_line
from berry_tui.models.http.keys import REOPEN

KEY_HEADERS = frozenset({"authorization", "x-api-key", "api-key"})


def headers_of(
    provider: str, table: Mapping[str, str], lines_variable: str, environment: Environment
) -> dict[str, str]:
    """The lines in the variable `lines_variable`, and then `table` with `${NAME}` filled in, by lower-case name."""
    values, headers = environment.variables, {}
    environment.require([lines_variable])
    for name, value in header_lines(values.get(lines_variable, "")).items():
        headers[name.lower()] = _checked(name, value, lines_variable)
    for name, text in table.items():
        where = f"providers.{provider}.headers.{name}"
        for variable, default in placeholders(text):
            environment.require([variable])
            if default is None and not values.get(variable):
                raise Failure("missing_key", f"{where} uses {variable}, which is not set. Set it {REOPEN}.")
        headers[name.lower()] = _checked(name, header_value(text, values), where)
    return {name: value for name, value in headers.items() if value}


def _checked(name: str, value: str, source: str) -> str:
    if not re.fullmatch(HEADER_NAME, name):
        raise Failure("config", f"{source} has a line whose name no header can have. Write each as NAME: VALUE.")
    if not (value.isascii() and value.isprintable()):
        raise Failure("config", f"{one_line(source)} holds characters that no header can. Use only printable ASCII.")
    remember_header(name, value)
    return value
