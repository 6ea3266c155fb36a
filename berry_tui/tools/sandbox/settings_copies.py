"""Copies of the person's settings for Git and package managers, without the credentials in them.

With these a command knows the person's name, their mirrors and their ignored files.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from berry_tui.base.kept import kept_text
from berry_tui.base.masking import masked
from berry_tui.base.secrets import secret_parts
from berry_tui.tools.sandbox.harmless import is_npm_setting
from berry_tui.tools.sandbox.map import Map

_CREDENTIAL_SETTING = re.compile(
    r"\s*(?!author)[\w.-]*(?:auth|token|pass|secret|key|header|helper|proxy|sign|hookspath|fsmonitor|wrapper)[\w.-]*\s*[=:]",
    re.IGNORECASE,
)
_LOGIN = re.compile(r"(?<=://)[^\s/@]+@")


def copy_settings(map: Map, variables: Mapping[str, str]) -> None:
    """They go where `variables.py` tells programs to look."""
    user = map.user_folder
    config = variables.get("XDG_CONFIG_HOME") or f"{user}/.config"
    cargo = variables.get("CARGO_HOME") or f"{user}/.cargo"

    def joined(*files: str) -> str:
        return "\n".join(without_credentials(text) for file in files if (text := kept_text(file)))

    def first(*files: str) -> str:
        return next(filter(None, (joined(file) for file in files)), "")

    npm = variables.get("NPM_CONFIG_USERCONFIG") or variables.get("npm_config_userconfig") or f"{user}/.npmrc"
    git = joined(f"{config}/git/config", variables.get("GIT_CONFIG_GLOBAL") or f"{user}/.gitconfig")
    copies = {
        "config/git/global": git,
        "config/git/ignore": kept_text(f"{config}/git/ignore"),
        "config/git/attributes": kept_text(f"{config}/git/attributes"),
        "config/npm/settings": "\n".join(filter(is_npm_setting, without_credentials(kept_text(npm)).splitlines())),
        "config/pip/pip.conf": first(f"{config}/pip/pip.conf", f"{user}/.pip/pip.conf"),
        "config/uv/uv.toml": joined(f"{config}/uv/uv.toml"),
        "config/mise/config.toml": joined(f"{config}/mise/config.toml"),
        "config/go/env": first(f"{config}/go/env", f"{user}/Library/Application Support/go/env"),
        "cargo/config.toml": first(f"{cargo}/config.toml", f"{cargo}/config"),
    }
    for path, text in copies.items():
        with suppress(OSError):  # A command has put something else there, and only commands read it.
            _write(map.own.caches, path, text)


def without_credentials(text: str) -> str:
    lines = [line for line in _LOGIN.sub("", text).splitlines() if not _CREDENTIAL_SETTING.match(line)]
    kept = (line for line in lines if not (secret_parts("", line) or line.lstrip().startswith(("#", ";"))))
    return str(masked("".join(f"{line}\n" for line in kept)))


def _write(folder: str, path: str, text: str) -> None:
    """Commands can write there too, so no link is followed."""
    if kept_text(f"{folder}/{path}") == text:
        return
    *folders, name = path.split("/")
    opened = [os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)]
    try:
        for inner in folders:
            with suppress(FileExistsError):
                os.mkdir(inner, dir_fd=opened[-1])
            opened.append(os.open(inner, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=opened[-1]))
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=opened[-1])
        opened.append(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=opened[-1]))
        os.write(opened[-1], text.encode(errors="surrogateescape"))
    finally:
        for descriptor in opened:
            os.close(descriptor)
