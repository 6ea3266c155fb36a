"""What a server's complaint means: whether to try again, and what the person can do."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress

from berry_tui.base.values import Json, as_text
from berry_tui.models.connection import ModelFailure
from berry_tui.models.retry import MAX_WAIT_SECONDS

_OVERFLOW = re.compile(
    "prompt is too long|context_length_exceeded|exceeds the context window|maximum context length is"
    "|input token count.{0,80}exceeds the maximum|exceeds the available context size|greater than the context length"
    "|exceeds the context length|exceed context limit",
    re.IGNORECASE,
)
_BAD_KEY = re.compile("API key not valid|valid API key|invalid_api_key|authentication_error", re.IGNORECASE)
_NO_CREDIT = re.compile("insufficient_quota|credit balance is too low", re.IGNORECASE)
# llama.cpp answers these with a 500, though the same request would fail again.
_LASTING = re.compile("Jinja Exception|Failed to parse tool call")
_STATUS_OF_KINDS = {
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "not_found": 404,
    "rate_limit": 429,
    "invalid|image|policy|too_large|mismatch": 400,
}


def complaint(body: Json) -> str:
    """The sentence in an error body, however it is wrapped."""
    match body:
        case [first, *_]:
            return complaint(first)
        case {"message": str(message), "metadata": {"raw": str(upstream)}}:
            return f"{message}: {upstream}"
        case {"error": dict(inner)} | {"message": str(inner)} | {"error": str(inner)} | {"detail": inner}:
            return complaint(inner)
    return as_text(body)


def stream_status(event: Json) -> int:
    """The status that an error inside a stream stands for."""
    match event:
        case [first, *_]:
            return stream_status(first)
        case {"error": {"code": int(status)}} if 400 <= status < 600:
            return status
        case {"error": dict(error)}:
            kind = f"{error.get('type')} {error.get('code')}"
            return next((status for words, status in _STATUS_OF_KINDS.items() if re.search(words, kind)), 500)
    return 500


def refusal(server: str, status: int, body: Json, said: str, headers: Mapping[str, str], key_fix: str) -> ModelFailure:
    """`said` is the server's own sentence, made safe to show."""
    whole = as_text(body)[:4096]
    if status == 401 or (status != 403 and _BAD_KEY.search(whole)):
        # Without the server's words, which tend to quote part of the key.
        return ModelFailure("bad_key", f"{server} did not accept the key. {key_fix}.")
    if _OVERFLOW.search(whole):
        return ModelFailure("context_overflow", f"The conversation is too long for the model. {server} says: {said}.")
    if status == 402 or _NO_CREDIT.search(whole):
        return ModelFailure("no_credit", f"{server} says: {said}. Add credit there, or choose another model.")
    if "requires more system memory" in whole:
        fix = "Choose a smaller model, or set a lower context in its table in config.toml"
        return ModelFailure("no_memory", f"{server} says: {said}. {fix}.")
    if 300 <= status < 400:
        return ModelFailure("model_error", f"{server} redirects elsewhere ({status}). Set base_url to its new address.")
    passing = (status in (408, 409, 429) or status >= 500) and not _LASTING.search(whole)
    fixes = {
        403: "Check what the key is allowed to use",
        404: "Check the model's name and the provider's base_url",
    }
    fix = fixes.get(status, "Try again later" if passing else "Change the request, or choose another model")
    if (wait := _retry_after(headers)) and wait > MAX_WAIT_SECONDS:
        fix = f"It asks for a wait of {wait:,.0f} s, and Berry waits up to {MAX_WAIT_SECONDS} s. Try again then"
    return ModelFailure(
        {429: "rate_limited", 503: "unavailable"}.get(status, "model_error"),
        f"{server} answered {status}: {said}. {fix}.",
        retryable={"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing),
        retry_after=wait,
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            return max(0, float(headers.get(name, "")) * unit)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None
