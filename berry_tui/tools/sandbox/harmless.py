"""Files that are named like secrets and plainly hold none. Builds need them, so they can be read."""

import os
import re

from berry_tui.base.kept import kept_text
from berry_tui.base.secrets import secret_parts

_CERTIFICATE = re.compile(r"-----BEGIN (CERTIFICATE|PUBLIC KEY)-----[\sA-Za-z0-9+/=]*+-----END \1-----")
_NPM_SETTING = re.compile(r"(?!.*(?:auth|token|pass|secret|key|cert)[\w-]*\s*=)(?:@[\w.-]+:)?[a-z][a-z-]*(\[\])?\s*=.*")


def is_harmless(path: str) -> bool:
    """A `.pem` that holds only certificates, a `.npmrc` that holds only settings, or a venv named like `.env`."""
    if path.endswith(".pem"):
        rest, count = _CERTIFICATE.subn("", kept_text(path))
        return bool(count) and "PRIVATE KEY" not in rest and not _lines(rest)
    if path.endswith("/.npmrc"):
        text = kept_text(path)
        return bool(text) and not secret_parts("", text) and all(map(is_npm_setting, _lines(text)))
    return os.path.basename(path).startswith(".env") and os.path.isfile(f"{path}/pyvenv.cfg")


def is_npm_setting(line: str) -> bool:
    return bool(_NPM_SETTING.fullmatch(line.strip())) and not secret_parts("", line)


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip() and line.strip()[0] not in "#;"]
