"""The catalog's functions that need nothing but their arguments. Any JSON may arrive, since data is not typed."""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from berry_tui.base.failure import Failure
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.values import Json, JsonObject, as_text

_EMAIL = lazy_pattern(r"[\w.%+-]{1,64}@[\w.-]{1,255}\.[^\W\d_]{2,63}")
_URL = lazy_pattern(r"https?://(?:[^\s/?#\\]*@)?([^\s/?#@\\]+)(?:[/?#]\S*)?", re.IGNORECASE)
_ESCAPE = lazy_pattern(r"\\(?:u\{([0-9a-fA-F]{1,8})\}|\\)")
_CURRENCIES = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩"}
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%-m",
    "EEEE": "%A",
    "EEE": "%a",
    "E": "%a",
    "dd": "%d",
    "d": "%-d",
    "HH": "%H",
    "H": "%-H",
    "hh": "%I",
    "h": "%-I",
    "mm": "%M",
    "ss": "%S",
    "a": "%p",
}
_DATE_FIELD = lazy_pattern("|".join(("'[^']*'", *_DATE_FIELDS)))


def text_of(value: Json) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return "" if value is None else as_text(value)


def number_of(value: Json) -> float | None:
    """A number that sums and differences cannot overflow with, or None."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if abs(number) < 1e300 else None


def short_number(number: float) -> str:
    if number and not 0.01 <= abs(number) < 1e15:
        return f"{number:.3g}"
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def passes(result: Json) -> bool:
    """A value as a boolean. A check's result stands for its `valid`, and the text "false" is false."""
    value = result["valid"] if isinstance(result, dict) and "valid" in result else result
    return bool(value) and not (isinstance(value, str) and value.lower() == "false")


def host_of(url: str) -> str:
    """Where an http(s) address leads. Empty for anything else, which must never become a link."""
    match = len(url) <= 2000 and url.isprintable() and _URL.fullmatch(url)
    return match[1] if match else ""


@lru_cache(256)
def compiled(pattern: str) -> Any:
    import regex  # Unlike `re`, it can give up on a match that takes too long.

    # A2UI's patterns are JavaScript's, which writes a code point as \u{1F600}.
    pattern = _ESCAPE.sub(lambda escape: rf"\U{escape[1]:0>8}" if escape[1] else escape[0], pattern)
    # The compiler unrolls counted repeats, so nested ones multiply.
    counts = [(bool(group), int(count)) for group, count in re.findall(r"([)}]?)\s*\{(\d{1,12})", pattern[:1000])]
    nested = math.prod(max(count, 1) for group, count in counts if group)
    if len(pattern) > 1000 or nested * max((count for group, count in counts if not group), default=1) > 10_000:
        raise Failure("invalid_surface", "The pattern is too large. Keep to 1,000 characters and 10,000 repeats.")
    try:
        return regex.compile(pattern)
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        raise Failure("invalid_surface", f"The pattern is not a regular expression ({error}). Correct it.") from error


def verdict(valid: bool, message: str) -> JsonObject:
    return {"valid": True} if valid else {"valid": False, "message": message}


def _within(amount: float | None, arguments: JsonObject, unit: str) -> JsonObject:
    least, most = number_of(arguments.get("min")), number_of(arguments.get("max"))
    if amount is None:
        return verdict(False, "Enter a number.")
    if least is not None and amount < least:
        return verdict(False, f"At least {short_number(least)}{unit}.")
    return verdict(most is None or amount <= most, f"At most {short_number(most or 0)}{unit}.")


def _length(arguments: JsonObject) -> JsonObject:
    if isinstance(value := arguments.get("value"), list):
        return _within(len(value), arguments, "")
    return _within(len(text_of(value)), arguments, " characters")


def _format_number(arguments: JsonObject, decimals: int | None = None) -> str:
    if (number := number_of(arguments.get("value"))) is None:
        return ""
    if (asked := number_of(arguments.get("decimals"))) is not None:
        decimals = min(max(int(asked), 0), 20)
    comma = "" if arguments.get("grouping") is False else ","
    return f"{number:{comma}.3f}".rstrip("0").rstrip(".") if decimals is None else f"{number:{comma}.{decimals}f}"


def _format_currency(arguments: JsonObject) -> str:
    amount, code = _format_number(arguments, 2), text_of(arguments.get("currency")).upper()
    sign = "-" if amount.startswith("-") else ""
    return amount and sign + _CURRENCIES.get(code, code + "\xa0") + amount.lstrip("-")


def _format_date(arguments: JsonObject) -> str:
    value, pattern = arguments.get("value"), text_of(arguments.get("format"))
    try:
        if type(value) in (int, float):
            moment = datetime.fromtimestamp(arguments["value"] / 1000).astimezone()
        else:
            moment = datetime.fromisoformat(text_of(value))
        if pattern == "ISO":
            moment = moment.astimezone(UTC) if moment.tzinfo else moment
            return moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    except (ValueError, OverflowError, OSError):
        return ""
    return _DATE_FIELD.sub(
        lambda field: moment.strftime(_DATE_FIELDS[field[0]]) if field[0] in _DATE_FIELDS else field[0][1:-1] or "'",
        pattern[:200],
    )


def _pluralize(arguments: JsonObject) -> str:
    form = {0.0: "zero", 1.0: "one", 2.0: "two"}.get(number_of(arguments.get("value")) or 0.0, "other")
    return text_of(arguments.get(form, arguments.get("other")))


def list_of(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


PURE: dict[str, Callable[[JsonObject], Json]] = {
    "required": lambda arguments: verdict(arguments.get("value") not in (None, "", []), "Required."),
    "length": _length,
    "numeric": lambda arguments: _within(number_of(arguments.get("value")), arguments, ""),
    "email": lambda arguments: verdict(
        bool(_EMAIL.fullmatch(text_of(arguments.get("value")))), "Enter an email address."
    ),
    "formatNumber": _format_number,
    "formatCurrency": _format_currency,
    "formatDate": _format_date,
    "pluralize": _pluralize,
    "and": lambda arguments: all(map(passes, list_of(arguments.get("values")))),
    "or": lambda arguments: any(map(passes, list_of(arguments.get("values")))),
    "not": lambda arguments: not passes(arguments.get("value")),
}
