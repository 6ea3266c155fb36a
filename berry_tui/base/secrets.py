"""Telling which environment variables are secret: by their name, or by a credential in their value."""

import re
from functools import lru_cache
from os.path import exists, expanduser
from urllib.parse import unquote

from berry_tui.base.masking import remember_key

_SECRET_NAME = re.compile(
    r"(?:^|[_.-])(?:KEY|PASS|PAT|AUTH|AUTHORIZATION|CREDS|CREDENTIALS?|COOKIE|WEBHOOK|JWT|BEARER)\d*(?:$|[_.-])"
    r"|(?:TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|(?:API|ACCESS|PRIVATE)KEY|_PWD|SSHPASS)\d*(?:$|[_.-])"
    r"|^(?:BW_SESSION$|OP_SESSION_)",
    re.IGNORECASE,
)
_ABOUT_A_SECRET = re.compile(
    r"(?<!WEBHOOK)_(?:FILE|PATH|DIR|SOCK|URL|URI|HOST|PORT|TYPE|METHOD|MODE|NAME|USER|USERNAME|PROVIDER|TTL|TIMEOUT)$"
    r"|^GIT_CONFIG_KEY_",
    re.IGNORECASE,
)
"""Names such as SSH_AUTH_SOCK and TOKEN_FILE say where a secret is, or how it is used."""
_SWITCHES = ("", "0", "1", "true", "false", "yes", "no", "on", "off")
_CREDENTIAL = re.compile(
    r"://[^\s/:@]*+:([^\s/]{1,500})@"  # The password in an address.
    r"|://([\w-]{20,}+)@"  # A token in place of its user.
    r"|(?i:(?:password|passwd|secret|token|[_-]key|apikey|accountkey|\bpwd|\bsig)\"?\s*+[=:]\s*+\"?)([^\s;&\"',]++)"
    r"|(?i:\b(?:bearer|basic) )([\w.~+/=-]{16,}+)"
    r"|(?<![\w-])((?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|sk-|[sr]k_(?:live|test)_|hf_|AIza|AKIA|ASIA)[\w-]{16,}+)"
    r"|(?<![\w-])(eyJ[\w-]++\.eyJ[\w-]++\.[\w-]++)"
    r"|(-----BEGIN [A-Z ]*PRIVATE KEY-----.*)"
    r"|(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(\S++)",
    re.DOTALL,
)


@lru_cache(maxsize=4096)
def secret_parts(name: str, value: str) -> tuple[str, ...]:
    """The texts that would give this variable's secret away. There are none if it is not secret."""
    value = value.strip()
    parts = [found[found.lastindex or 0] for found in _CREDENTIAL.finditer(value)]
    named = _SECRET_NAME.search(name) and not _ABOUT_A_SECRET.search(name)
    if not parts and not (named and value.lower() not in _SWITCHES and not _is_path(value)):
        return ()
    # A program may print a password decoded, or a key of many lines indented.
    lines = [line for line in value.splitlines() if len(line) >= 40]
    return tuple(dict.fromkeys((value, *parts, *map(unquote, parts), *lines)))


def _is_path(value: str) -> bool:
    """A key in base64 can start with a slash too, but has no dot and names no file."""
    return value.startswith(("/", "~/", "./")) and ("." in value or exists(expanduser(value)))  # noqa: PTH110, PTH111


def remember_secret(name: str, value: str) -> bool:
    """Mask this variable's value from now on, if it is secret. Says whether it is."""
    parts = secret_parts(name, value)
    if parts and not all([remember_key(part) for part in parts]):  # noqa: C419 - Each must be remembered.
        # A short password may be an ordinary word, so it is masked only after its name.
        remember_key(f"{name}={value}")
    return bool(parts)
