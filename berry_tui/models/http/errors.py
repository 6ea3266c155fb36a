"""What a server's error means: whether its cause can pass, and what the person can do.

Work waits for the codes in `base.failure.PASSING` and fails for the rest, so each message must suit both cases.
"""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.values import Json, as_text
from berry_tui.models.connection import ModelFailure

IF_IT_LASTS = "If this lasts, choose another model"

_LABEL_FIELDS = ("type", "code", "status", "error_code", "error_type", "reason")
_BAD_KEY = lazy_pattern(
    "valid API key|API key (not valid|expired)|invalid_api_key|api_key_invalid|authentication_error", re.IGNORECASE
)
_EXPIRED = lazy_pattern(r"(token|credentials?|session)\b.{0,40}\bexpired|ExpiredToken", re.IGNORECASE)
_UNLOADED = lazy_pattern("model (is |was )?(unloaded|not loaded)|no models? (is |are )?loaded", re.IGNORECASE)
_NO_CREDIT = lazy_pattern(
    "insufficient[_ ](quota|credit|balance|funds)|credit[_ ]balance|(spend|spending|usage)[_ ](limit|cap)"
    "|billing_|billing to be enabled|billing hard limit|budget[_ ](has been )?exceeded"
    "|key limit exceeded|out of (credit|budget)",
    re.IGNORECASE,
)
_OVERFLOW = lazy_pattern(
    r"(prompt|input) (is )?too long|context[_ ]?(length|window|size)[_ ]?(has been )?exceed|exceed_context_size"
    r"|(exceeds?|(greater|longer) than) (the )?(model'?s )?(available |maximum )?context"
    r"|maximum (context|prompt) length|input token count.{0,80}exceeds the maximum|model token limit"
    r"|reduce the length of the messages",
    re.IGNORECASE,
)
# OpenAI and Groq call this a rate limit, but no wait helps a request that is larger than a whole minute's allowance.
_TOO_LARGE = lazy_pattern("request_too_large|request too large for", re.IGNORECASE)
# llama.cpp and Ollama answer these with a 500, though the same request would fail again.
_LASTING = lazy_pattern(
    "Jinja Exception|Failed to parse tool call|schema conversion failed|parse grammar|input is not supported"
    r"|json\.exception|Unable to generate parser",
    re.IGNORECASE,
)
# Groq, Ollama and llama.cpp, when they cannot read what the model wrote.
_BAD_CALL = lazy_pattern(
    "tool_use_failed|output_parse_failed|tool call validation failed|error parsing tool call|tool call parsing failed"
    "|Failed to parse input at pos|model produced output that does not match",
    re.IGNORECASE,
)
_STATED_CONTEXT = lazy_pattern(
    r"\d(?: tokens)? > (\d[\d,]*)|(\d[\d,]*) maximum context"
    r"|(?:context (?:length|size|window)|prompt length|model token limit|tokens allowed)"
    r"(?: is| of)?(?: only)?[ :(]+(\d[\d,]*+)(?!\)?(?: tokens)? exceeds)",
    re.IGNORECASE,
)
_LEAST_CONTEXT = 128
_BUSY = (408, 409, 425, 498, 499)
_NOT_IMPLEMENTED = (501, 505)
_STATUS_OF_LABELS = {
    "authentication|unauthenticated": 401,
    "billing": 402,
    "permission": 403,
    "not_found": 404,
    "rate_limit|resource_exhausted|too_many_requests|slow_down": 429,
    "invalid|bad_?request|image|policy|too_large|mismatch": 400,
}


class ServerError(ModelFailure):
    """An error that a server answered with, as opposed to a fault of the connection."""

    status = 0
    said = ""
    """The server's own sentence, safe to show."""
    bad_call: str | None = None
    """If the server could not read a call that the model wrote: that call, or "" if the error does not quote it."""


def complaint(body: Json) -> str:
    """The sentence in an error body, however it is wrapped."""
    match body:
        case [first, *_]:
            return complaint(first)
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:
            return f"{message}: {upstream}"
        case {"msg": str(message), "loc": list(place)}:
            return f"{message}: {'.'.join(map(str, place))}"
        case {"error": dict(inner)} | {"message": str(inner) | dict(inner)} | {"error": str(inner)} | {"detail": inner}:
            return complaint(inner)
    return as_text(body)


def stream_status(event: Json) -> int:
    """The status that an error inside a stream stands for."""
    for name, value in _fields(event):
        if name in ("code", "status", "status_code") and re.fullmatch(r"[45]\d\d", str(value)):
            return int(value)
    labels = _labels(event)
    return next((status for words, status in _STATUS_OF_LABELS.items() if re.search(words, labels, re.IGNORECASE)), 500)


def server_error(
    server: str, status: int, body: Json, said: str, headers: Mapping[str, str], key_fix: str
) -> ServerError:
    """`said` is the server's own sentence, made safe to show."""
    # Not the whole body, which may quote the request or the model's own words.
    words = f"{_labels(body)} {complaint(body)[:4096]}"
    advice = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    code = _code(status, words, advice)
    wait = _retry_after(headers, body)
    answered = f"{server} answered {status}: {said}."
    asks = f" It asks for a wait of {wait:,.0f} s." if wait and wait >= 1 else ""
    messages = {
        # Without the server's words, which tend to quote part of the key.
        "bad_key": f"{server} did not accept the key. {key_fix}.",
        "no_credit": f"{server} says: {said}. Add credit or raise the limit there, or choose another model.",
        "context_overflow": f"The conversation is too long for the model. {server} says: {said}.",
        "rate_limited": f"{answered}{asks} {IF_IT_LASTS}.",
        "unavailable": f"{answered}{asks} {IF_IT_LASTS}.",
        "unreachable": f"{answered} Check the proxy's address and password.",
        "rejected": f"{answered} Change the request, or choose another model.",
        "model_error": f"{answered} Check the model's name, the provider's base_url, and what the key may use.",
    }
    message, retryable = messages[code], code in ("rate_limited", "unavailable") and advice is not False
    if _BAD_CALL.search(words):
        message, retryable = f"{answered} {IF_IT_LASTS}.", True
    elif 300 <= status < 400:
        message = f"{server} redirects elsewhere ({status}). If it has moved, set base_url to its new address."
    elif "requires more system memory" in words:
        message, retryable = f"{answered} Free some memory, or set a lower context in the model's table.", False
    error = ServerError(code, message, retryable=retryable, retry_after=wait)
    error.status, error.said = status, said
    if _BAD_CALL.search(words):
        error.bad_call = next((str(value) for name, value in _fields(body) if name == "failed_generation"), "")
    if code in ("context_overflow", "rejected"):
        error.context = _stated_context(body, words)
    return error


def _code(status: int, words: str, should_retry: bool | None) -> str:
    if _BAD_CALL.search(words):
        return "model_error"
    if status == 401 or (_EXPIRED if status == 403 else _BAD_KEY).search(words):
        return "bad_key"
    if status == 402 or _NO_CREDIT.search(words):
        return "no_credit"
    if _TOO_LARGE.search(words) or (status != 429 and _OVERFLOW.search(words)):
        return "context_overflow"
    if status == 429 or "rate_limit" in words:
        return "rate_limited"
    # A gateway redirects to its maintenance page, and a guest network to its login.
    if status < 400 or status == 407:
        return "unreachable"
    if status in _NOT_IMPLEMENTED or _LASTING.search(words) or (status == 500 and should_retry is False):
        return "rejected"
    if status >= 500 or status in _BUSY or should_retry or _UNLOADED.search(words):
        return "unavailable"
    return "model_error" if status in (403, 404, 405, 410) else "rejected"


def _fields(body: Json, depth: int = 5) -> Iterator[tuple[str, Json]]:
    """The plain fields of an error and of its details."""
    if isinstance(body, list) and depth:
        for item in body[:20]:
            yield from _fields(item, depth - 1)
    elif isinstance(body, dict) and depth:
        for name, value in body.items():
            if not isinstance(value, dict | list):
                yield name, value
            elif name in ("error", "details", "metadata"):
                yield from _fields(value, depth - 1)


def _labels(body: Json) -> str:
    return " ".join(str(value)[:100] for name, value in _fields(body) if name in _LABEL_FIELDS)


def _stated_context(body: Json, words: str) -> int | None:
    sizes = [str(value) for name, value in _fields(body) if name == "n_ctx"]
    if _OVERFLOW.search(words) or "context" in words:
        sizes += ["".join(found).replace(",", "") for found in _STATED_CONTEXT.findall(words)]
    return next((int(size) for size in sizes if re.fullmatch("[0-9]{1,9}", size) and int(size) >= _LEAST_CONTEXT), None)


def _retry_after(headers: Mapping[str, str], body: Json) -> float | None:
    from email.utils import parsedate_to_datetime

    waits = [(headers.get("retry-after-ms", ""), 0.001), (headers.get("retry-after", ""), 1)]
    waits += [(str(value).removesuffix("s"), 1) for name, value in _fields(body) if name == "retryDelay"]
    for text, unit in waits:
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text):
            return float(text) * unit
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None
