"""What a command may read outside the workspace: the system, and the toolchains that the person has installed."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from berry_tui.base.paths import above, lies_in, real_path

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/snap", "/nix/store"),
    *("/gnu/store", "/run/current-system", "/home/linuxbrew/.linuxbrew", "/var/cache/fontconfig", "/var/lib/dpkg"),
    *("/var/lib/rpm", "/var/lib/ca-certificates", "/var/lib/gems", "/var/lib/texmf", "/System/Library"),
    *("/System/Cryptexes", "/System/Volumes/Preboot", "/Applications", "/Library/Developer", "/Library/Frameworks"),
    *("/Library/Java", "/Library/Apple", "/var/db/timezone", "/var/db/dyld", "/var/db/xcode_select_link"),
    *("/var/select", "/Library/Preferences/com.apple.dt.Xcode.plist"),
)
_IN_USER_FOLDER = (
    *(".pyenv", ".rustup", ".cargo/bin", ".nvm", ".volta", ".fnm", ".nodenv", ".bun/bin", ".deno/bin", ".asdf"),
    *(".rbenv", ".rvm", ".goenv", "go/bin", "go/pkg/mod", ".sdkman/candidates", ".jdks", ".ghcup", ".opam", ".elan"),
    *(".juliaup", ".nix-profile", ".virtualenvs", ".conda/envs", "miniconda3", "anaconda3", "miniforge3"),
    *("micromamba", ".pixi/bin", ".pixi/envs", ".tool-versions", ".python-version", ".local/bin", ".local/lib"),
    *(".local/include", ".local/pipx/venvs", ".local/share/uv/python", ".local/share/uv/tools", "Library/Python"),
    *(".local/share/pipx/venvs", ".local/share/mise", ".local/share/fnm", ".local/share/gem/ruby", ".gem/ruby"),
    *(".local/share/virtualenvs", ".local/share/pypoetry/venv", ".cache/pypoetry/virtualenvs"),
    *(".cache/ms-playwright", ".gitignore", ".gitignore_global"),
)
_NAMED_BY = re.compile(
    r"PYENV_ROOT|RUSTUP_HOME|GOROOT|JAVA_HOME|VIRTUAL_ENV|CONDA_PREFIX|NVM_DIR|VOLTA_HOME|ASDF(_DATA)?_DIR|GEM_PATH"
    r"|MISE_DATA_DIR|DOTNET_ROOT|ANDROID_HOME|UV_PYTHON_INSTALL_DIR|(PIP|UV)_FIND_LINKS|PLAYWRIGHT_BROWSERS_PATH"
    r"|(LD_LIBRARY|LIBRARY|PKG_CONFIG|NODE)_PATH|CPATH|TERMINFO|LOCALE_ARCHIVE|SSL_CERT_DIR"
    r"|\w*(CA_BUNDLE|CA_CERTS|CAINFO|SSL_CERT_FILE)|PIP_CERT"
)
"""Variables that say where a toolchain, its libraries or the trusted certificates are."""
_MARKS_OF_INSTALL = ("lib", "libexec", "pkg", "pyvenv.cfg")


def toolchains(user_folder: str, variables: Mapping[str, str], writable: tuple[str, ...]) -> set[str]:
    """The files and folders, as they are named. Nothing that a command can write may add to them."""

    def usable(path: str) -> bool:
        if not (path.startswith("/") and os.path.exists(path)) or lies_in(path, *writable):
            return False
        real = real_path(path)
        return not (lies_in(user_folder, real) or lies_in("/tmp", real) or lies_in(real, "/proc", "/dev", *writable))

    named = (path for name, value in variables.items() if _NAMED_BY.fullmatch(name) for path in value.split(":"))
    usual = (f"{user_folder}/{path}" for path in _IN_USER_FOLDER)
    found = set(filter(usable, (*named, *usual, sys.prefix, sys.base_prefix)))
    for folder in filter(usable, set(variables.get("PATH", "").split(":"))):
        found |= set(filter(usable, (folder, *_installs_behind(folder))))
    return found


def _installs_behind(folder: str) -> Iterator[str]:
    """For a folder of programs: the installation that it is part of, and those that its links lead to."""
    real = real_path(folder)
    yield _install_of(real)
    yield from (one for one in above(real) if os.path.basename(one) in _IN_USER_FOLDER)
    if not lies_in(real, *SYSTEM) or real == "/usr/local/bin":
        with suppress(OSError), os.scandir(real) as entries:
            for entry in entries:
                if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                    yield entry.path
                    yield _install_of(real_path(entry).rpartition("/")[0])


def _install_of(programs: str) -> str:
    """The folder above `bin`, if that is an installation and not one of the person's projects. Otherwise ""."""
    parent, _, name = programs.rpartition("/")
    if name != "bin" or parent.endswith("/.local") or os.path.lexists(f"{parent}/.git"):
        return ""
    return parent if any(os.path.exists(f"{parent}/{mark}") for mark in _MARKS_OF_INSTALL) else ""


@cache
def private_in_etc() -> tuple[str, ...]:
    """What this user may read there and others may not, such as root's /etc/shadow."""
    found, folders = [], [real_path("/etc")]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (entry for entry in entries if not entry.is_symlink()):
                status = entry.stat()
                if status.st_mode & stat.S_IROTH:
                    folders += [entry.path] * entry.is_dir()
                elif (status.st_size or entry.is_dir()) and os.access(entry, os.R_OK):
                    found.append(entry.path)
    return tuple(found)
