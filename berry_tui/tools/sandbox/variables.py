"""The environment of a command in the sandbox: no secret, no way to a socket, and caches of its own."""

import os
import re
from collections.abc import Mapping

from berry_tui.base.masking import masked
from berry_tui.base.secrets import secret_parts
from berry_tui.tools.sandbox.map import Map

_WAYS_OUT = re.compile(
    r"SSH_\w+|GPG_AGENT_INFO|DBUS_\w+|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|TMUX\w*|STY|ZELLIJ\w*|DOCKER_HOST"
    r"|KITTY_LISTEN_ON|NVIM\w*|VSCODE_\w+|\w+_ASKPASS|(?i:\w*_proxy|yarn_\w*proxy)|RUSTC_WRAPPER|BASH_ENV|OLDPWD"
)
_CACHES = {
    "XDG_CACHE_HOME": "cache",
    "XDG_CONFIG_HOME": "config",
    "XDG_STATE_HOME": "state",
    "GIT_CONFIG_GLOBAL": "config/git/global",
    "PIP_CACHE_DIR": "cache/pip",
    "UV_CACHE_DIR": "cache/uv",
    "UV_TOOL_DIR": "uv-tools",
    "POETRY_CACHE_DIR": "cache/pypoetry",
    "npm_config_cache": "npm",
    "npm_config_userconfig": "config/npm/settings",
    "npm_config_devdir": "cache/node-gyp",
    "pnpm_config_store_dir": "pnpm",
    "PNPM_HOME": "pnpm",
    "COREPACK_HOME": "cache/corepack",
    "YARN_CACHE_FOLDER": "cache/yarn",
    "YARN_GLOBAL_FOLDER": "yarn",
    "BUN_INSTALL_CACHE_DIR": "cache/bun",
    "DENO_DIR": "cache/deno",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GOMODCACHE": "go/pkg/mod",
    "GOCACHE": "cache/go-build",
    "GOENV": "config/go/env",
    "GRADLE_USER_HOME": "gradle",
    "NUGET_PACKAGES": "nuget",
    "DOTNET_CLI_HOME": "dotnet",
    "BUNDLE_USER_HOME": "bundle",
    "COMPOSER_HOME": "composer",
    "CCACHE_DIR": "cache/ccache",
}
_LOCAL = "localhost,127.0.0.1,::1,0.0.0.0"


def withheld_secrets(variables: Mapping[str, str]) -> set[str]:
    return {name for name, value in variables.items() if secret_parts(name, value) or masked(value) != value}


def inside(variables: Mapping[str, str], map: Map, proxy_port: int) -> dict[str, str]:
    secret, caches = withheld_secrets(variables), map.own.caches
    own = {name: f"{caches}/{path}" for name, path in _CACHES.items()}
    # npm reads its variables in any letter case.
    replaced = {name.upper() for name in own}
    kept = {
        name: value
        for name, value in variables.items()
        if not (name in secret or _WAYS_OUT.fullmatch(name) or name.upper() in replaced)
    }
    proxy = f"http://127.0.0.1:{proxy_port}"
    network = {"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": _LOCAL}
    java = [f"-D{kind}.proxyHost=127.0.0.1 -D{kind}.proxyPort={proxy_port}" for kind in ("http", "https")]
    options = {
        "MAVEN_OPTS": " ".join([f"-Dmaven.repo.local={caches}/maven", *java]),
        "GRADLE_OPTS": " ".join(java),
        # Root has no right here to give files away, which tar would try.
        **({"TAR_OPTIONS": "--no-same-owner"} if os.getuid() == 0 else {}),
    }
    return {
        **kept,
        **own,
        **network,
        **{name.upper(): value for name, value in network.items()},
        **{name: f"{kept.get(name, '')} {value}".lstrip() for name, value in options.items()},
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), map.own.scratch),
        "YARN_HTTPS_PROXY": proxy,
        "NODE_USE_ENV_PROXY": "1",
        "UV_LINK_MODE": "copy",  # A link cannot join the cache and the workspace.
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",
        "BERRY_SANDBOX": "1",
    }
