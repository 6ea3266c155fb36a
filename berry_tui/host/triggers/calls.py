"""Reading a call to a webhook: whether it has the secret, and what an entry is given of it. There is no I/O here."""

import hmac
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import unquote_plus

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.masking import without
from berry_tui.base.secrets import is_credential_header
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, JsonObject, from_json
from berry_tui.language.schemas import check_payload

SIGNATURE = "x-hub-signature-256"

Headers = Mapping[str, str]
"""By their names in lower case."""


def _same(given: str, right: str) -> bool:
    return hmac.compare_digest(well_formed(given).strip().encode(), right.encode())


def has_token(headers: Headers, secret: str) -> bool:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and _same(token, secret)


def is_signed(headers: Headers, body: bytes, secret: str) -> bool:
    """As GitHub signs: an HMAC of the body with SHA-256."""
    if SIGNATURE not in headers:
        return False
    return _same(headers[SIGNATURE].lower(), f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}")


def key_of(headers: Headers) -> str:
    return headers.get("idempotency-key") or headers.get("x-github-delivery", "")


def input_of(headers: Headers, body: bytes, charset: str | None, secret: str) -> JsonObject:
    """Neither a credential nor the secret itself is in it, wherever the sender has put that."""
    plain = {
        well_formed(name): well_formed(value)
        for name, value in headers.items()
        if not is_credential_header(name) and secret not in value
    }
    check_payload(input := {"body": _content(headers, body, charset), "headers": plain})
    return input | {"body": without(input["body"], secret)}


def _content(headers: Headers, body: bytes, charset: str | None) -> Json:
    kind = headers.get("content-type", "").partition(";")[0].strip().lower()
    if headers.get("content-encoding", "identity").lower() != "identity":
        raise Failure("not_text", "The body is compressed. Send it as it is.")
    try:
        # Other names are no character sets, and some of them decode in quadratic time.
        known = charset and charset.lower().startswith(("utf-", "iso-8859-", "windows-", "latin"))
        text = well_formed(body.decode(charset if charset and known else "utf-8")).removeprefix("\ufeff")
    except (LookupError, ValueError):
        raise Failure("not_text", "The body is not text. Send JSON or text, in UTF-8.") from None
    if kind.endswith(("/json", "+json")) and text.strip():
        try:
            return from_json(text)
        except (msgspec.DecodeError, RecursionError) as error:
            fix = "Correct it, or send it as text/plain"
            raise Failure("invalid_input", f"The body is not JSON: {one_line(str(error))}. {fix}.") from None
    # curl calls any body a form unless it is told otherwise, and GitHub's form has the JSON in one field.
    inner = unquote_plus(text.removeprefix("payload=")) if text.startswith("payload=") else text
    if inner.lstrip().startswith(("{", "[")):
        with suppress(msgspec.DecodeError, RecursionError):
            return from_json(inner)
    return text
