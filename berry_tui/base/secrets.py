"""Telling which environment variables are secret: by their name, or by a credential in their value."""

import re
from functools import lru_cache
from os.path import exists, expanduser
from urllib.parse import quote, unquote

from berry_tui.base.masking import remember_key
from berry_tui.base.patterns import lazy_pattern
from berry_tui.base.text import well_formed
from berry_tui.base.values import to_json

_SECRET_NAME = lazy_pattern(
    r"(?:^|[_.-])(?:KEY|PASS|PAT|AUTH|AUTHORIZATION|CREDS|CREDENTIALS?|COOKIE|WEBHOOK|JWT|BEARER)\d*(?:$|[_.-])"
    r"|(?:TOKEN|SECRETS?|PASSWORDS?|PASSWD|PASSPHRASE|_PWD|MNEMONIC)\d*(?:$|[_.-])"
    r"|(?:API|ACCESS|PRIVATE|SECRET|MASTER|SIGNING|ENCRYPTION|LICENSE|AUTH|APP)KEY\d*(?:$|[_.-])"
    r"|(?:(?<!ASK)(?<!BY)(?<!COM)PASS|_PW|_SALT|_PEPPER|(?-i:[a-z]Key))\d*$"
    r"|^(?:BW_SESSION$|OP_SESSION_)",
    re.IGNORECASE,
)
_SEVERAL_SECRETS = lazy_pattern(r"(?:^|_)(?:KEYS|TOKENS)$", re.IGNORECASE)
"""Such a name stands for a list of secrets only if an item is long, since MAX_TOKENS holds a number."""
_LISTED = lazy_pattern(r"[^\s,;]{12,}")
_ABOUT_A_SECRET = lazy_pattern(
    r"(?<!WEBHOOK)_(?:FILE|PATH|DIR|SOCK|URL|URI|HOST|PORT|TYPE|METHOD|MODE|NAME|USER|USERNAME|PROVIDER|TTL|TIMEOUT)$"
    r"|^GIT_CONFIG_KEY_",
    re.IGNORECASE,
)
"""Names such as SSH_AUTH_SOCK and TOKEN_FILE say where a secret is, or how it is used."""
_ORDINARY_HEADER = lazy_pattern(r"(?:idempotency|event)-key$|webhook-(?:id|timestamp|event|topic)$|-token-expiration$")
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off")
_CREDENTIAL = lazy_pattern(
    r"://[^\s/:@]*+:([^\s/]{1,500})@"  # The password in an address.
    r"|://[^\s/:@]++:(?!\d*/)([^\s@]{1,500}+)@"  # One with a slash in it, as opposed to a port and a path.
    r"|^(?!mailto:)[\w.-]++:([^\s/@]++)@(?!sha\d+:)"  # One in an address with no scheme, as Go's MySQL driver has.
    r"|jdbc:oracle:\w++:\w++/([^\s@]++)@"
    r"|(?:^|\s)(?:--(?:password|token|api-key) ++(?!-)|(?:-u|--user) ++[^\s:]++:(?!\d++(?:\s|$)))(\S++)"  # An option.
    r"|[?&]key=([\w-]{12,}+)"
    r"|://([\w-]{20,}+)@"  # A token in place of its user.
    r"|(?i:(?:password|passwd|secret|token|[_-]key|apikey|accountkey|\bpwd|\bsig)\"?\s*+[=:]\s*+\"?)([^\s;&\"',]++)"
    r"|(?i:\b(?:bearer|basic) )([\w.~+/=-]{16,}+)"
    r"|(?<![\w-])((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|[sr]k_(?:live|test)_|hf_|AIza|AKIA|ASIA)[\w-]{16,}+)"
    r"|(?<![\w-])((?:npm_|gsk_|xai-|shpat_|dop_v1_|hvs\.)[A-Za-z0-9]{24}[\w-]*+|pypi-AgE[\w-]++)"
    r"|(?<![\w-])(eyJ[\w-]++\.eyJ[\w-]++\.[\w-]++)"
    r"|(-----BEGIN [A-Z ]*PRIVATE KEY-----.*)"
    r"|(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(\S++)",
    re.DOTALL,
)
_LISTINGS = ("{}={}", '{}="{}"', "{}: '{}'", "'{}': '{}'", '"{}": "{}"', '"{}":"{}"')
"""How `env`, `export -p`, Node, Python and JSON list a variable."""


@lru_cache(maxsize=4096)
def secret_parts(name: str, value: str) -> tuple[str, ...]:
    """The texts that would give this variable's secret away. There are none if it is not secret."""
    value = value.strip()
    parts = [found[found.lastindex or 0] for found in _CREDENTIAL.finditer(value)]
    if _SEVERAL_SECRETS.search(name):
        parts += [item for item in _LISTED.findall(value) if not _is_path(item)]
    named = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
    if not parts and not (named and value.lower() not in _SWITCHES and not _is_path(value)):
        return ()
    # A program may print a password decoded, or a key of many lines indented.
    lines = [line for line in value.splitlines() if len(line) >= 40]
    return tuple(dict.fromkeys((value, *parts, *map(unquote, parts), *lines)))


def _escaped(text: str) -> set[str]:
    """How JSON, Python, a shell and a web address write a text that has special characters."""
    shell = re.sub(r'([\\"$`])', r"\\\1", text), text.replace("'", "'\\''")
    return {to_json(text)[1:-1], repr(text)[1:-1], *shell, quote(text, safe="")}


def _is_path(value: str) -> bool:
    """A key in base64 can start with a slash too, but has no dot and names no file."""
    return value.startswith(("/", "~/", "./")) and ("." in value or exists(expanduser(value)))  # noqa: PTH110, PTH111


def remember_secret(name: str, value: str) -> bool:
    """Mask this variable's value from now on, if it is secret. Says whether it is."""
    parts = secret_parts(name, value)
    if parts and not all([remember_key(part) for part in parts]):  # noqa: C419 - Each must be remembered.
        # A short password may be an ordinary word, so it is masked only after its name.
        for listing in _LISTINGS:
            remember_key(listing.format(name, value))
    for part in parts:
        remember_value(part)
    return bool(parts)


def remember_value(secret: str) -> None:
    """Mask a secret from now on, also where it is escaped."""
    if remember_key(secret):
        for spelling in _escaped(well_formed(secret)):
            remember_key(spelling)


def is_credential_header(name: str) -> bool:
    """Whether an HTTP header of this name proves who sends it, as a token, a cookie or a signature does."""
    name = name.lower()
    named = _SECRET_NAME.search(name) and not _ORDINARY_HEADER.search(name)
    return bool(named) or "signature" in name or "hmac" in name
