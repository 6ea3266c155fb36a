"""The files and folders that may hold secrets: the usual credential stores, and Berry's own folders.

Paths are compared in lower case, since macOS does not tell `.ENV` from `.env`.
"""

import os
import pwd
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from berry_tui.base.home import Home
from berry_tui.base.patterns import lazy_pattern

_SECRET_NAME = lazy_pattern(
    r"[.#]?(\.env(rc)?|\.(env[._-]|dev\.vars)(?!(.*[._-])?(example|sample|template|dist)$).*"
    r"|.+\.(env|pem|key|p12|pfx|jks|keystore|ppk|kdbx)"
    r"|id_(rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).*|\.?credentials\.(json|toml|ya?ml)|\.?secrets\.(json|toml|ya?ml)"
    r"|\.\w+[_-]history|.+\.tfstate(\.backup)?|\.claude\.json.*"
    r"|\.berry-\w+\.tmp)"  # What a crash leaves of an edit, perhaps to a secret file.
    r"(~|#|\.(bak|backup|old|orig|save|sw[op]))?",  # An editor's or a person's spare copy.
    re.DOTALL,
)
_IN_USER_FOLDER = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".oci", ".pki", ".password-store", ".mozilla"),
    *(".thunderbird", ".netrc", ".authinfo", ".npmrc", ".pypirc", ".pgpass", ".pg_service.conf", ".git-credentials"),
    *(".my.cnf", ".mylogin.cnf", ".s3cfg", ".boto", ".vault-token", ".terraformrc", ".databrickscfg", ".xauthority"),
    *(".histfile", ".zhistory", ".zsh_sessions", ".bash_sessions", ".viminfo", ".dockercfg", ".sentryclirc"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml", ".composer/auth.json"),
    *(".gradle/gradle.properties", ".terraform.d/credentials.tfrc.json", ".fly/config.yml", ".kaggle/kaggle.json"),
    *(".subversion/auth", ".huggingface/token", ".cache/huggingface/token", ".cache/huggingface/stored_tokens"),
    *(".claude/.credentials.json", ".claude/projects", ".claude/history.jsonl", ".cursor/mcp.json"),
    *(".codex/auth.json", ".codex/sessions", ".codex/history.jsonl", ".copilot/config.json", ".pi/agent/auth.json"),
    *(".gemini/oauth_creds.json", ".qwen/oauth_creds.json", ".ollama/id_ed25519", "snap/firefox", "snap/chromium"),
    *("Library/Keychains", "Library/Cookies", "Library/Safari", ".var/app"),
)
_IN_APPLICATION_FOLDERS = (
    *("gh", "hub", "glab-cli", "gcloud", "doctl", "rclone", "op", "1Password", "Bitwarden", "Bitwarden CLI", "sops"),
    *("git/credentials", "containers/auth.json", "helm/registry", "helm/repositories.yaml", "pypoetry/auth.toml"),
    *("composer/auth.json", "uv/credentials", "configstore", "netlify", "stripe", "com.vercel.cli", ".wrangler"),
    *("google-chrome", "google-chrome-beta", "Google/Chrome", "chromium", "Chromium", "BraveSoftware", "vivaldi"),
    *("microsoft-edge", "Microsoft Edge", "opera", "mozilla", "Firefox", "Arc", "Slack", "discord", "Signal"),
    *("keyrings", "kwalletd", "python_keyring", "fish/fish_history", "atuin", "Code/User/globalStorage"),
    *("github-copilot", "opencode/auth.json", "opencode/mcp-auth.json", "goose/secrets.yaml", "io.datasette.llm"),
    *("Claude", "Cursor/User/globalStorage", "cursor/auth.json", "amp/secrets.json"),
)
_APPLICATION_FOLDERS = (".config", ".local/share", "Library/Application Support")
_APPLICATION_VARIABLES = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
_MOVED_BY = {
    **dict.fromkeys(("GH_CONFIG_DIR", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "DOCKER_CONFIG", "GNUPGHOME"), ""),
    **dict.fromkeys(("KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "NETRC"), ""),
    **dict.fromkeys(("HISTFILE", "PGPASSFILE", "PASSWORD_STORE_DIR", "NPM_CONFIG_USERCONFIG", "XAUTHORITY"), ""),
    "CARGO_HOME": "/credentials",
    "CODEX_HOME": "/auth.json",
    "HF_HOME": "/token",
}
"""Variables that say where credentials are, each with the file's place under what it names."""

_USUAL = (
    *_IN_USER_FOLDER,
    *(f"{folder}/{name}" for folder in _APPLICATION_FOLDERS for name in _IN_APPLICATION_FOLDERS),
)
_USUAL_ANYWHERE = frozenset(path.lower() for path in _USUAL)
_MOST_NAMES = max(path.count("/") for path in _USUAL) + 1
_PROCESS = lazy_pattern(r"/proc/(\d+|self|thread-self)(/|$)")
_WRITTEN_FOR_AGENTS = lazy_pattern(r"(agents\.md|agents|skills|themes|plugins(?!/[^/]+/\.?mcp\.json/))/")


def user_folder(variables: Mapping[str, str]) -> str:
    """What `~` stands for in an environment."""
    with suppress(KeyError):
        return variables.get("HOME") or pwd.getpwuid(os.getuid()).pw_dir
    return "/"


def has_secret_name(path: str) -> bool:
    """Whether a path is, or lies in, something that is named like a secret, wherever that is."""
    names = path.lower().split("/")
    return any(map(_SECRET_NAME.fullmatch, names)) or any(
        "/".join(names[start:end]) in _USUAL_ANYWHERE
        for start, name in enumerate(names)
        if name[:1] == "." or name in ("library", "snap")
        for end in range(start + 1, start + _MOST_NAMES + 1)
    )


class PrivatePlaces:
    """Where this person's credentials and Berry's folders really are, with links followed."""

    def __init__(self, home: Home, user_folder: str, variables: Mapping[str, str]) -> None:
        moved = [variables[name] for name in _APPLICATION_VARIABLES if variables.get(name)]
        applications = [*moved, *(f"{user_folder}/{folder}" for folder in _APPLICATION_FOLDERS)]
        named = [path + rest for name, rest in _MOVED_BY.items() for path in variables.get(name, "").split(":") if path]
        credentials = [
            *_present(user_folder, _IN_USER_FOLDER),
            *(path for folder in applications for path in _present(folder, _IN_APPLICATION_FOLDERS)),
            *(path for path in named if path.startswith("/") and path != os.devnull),
        ]
        # Settings are often links into a repository of dotfiles.
        files = [*credentials, *map(str, (home.config_file, home.settings / "mcp.json", home.database))]
        others = [variables.get("BERRY_HOME", ""), *(path for one in applications for path in _present(one, ["berry"]))]
        homes = [*map(str, home), *(path for path in others if path.startswith("/"))]
        self.paths = [*files, *homes]
        """As they are named. Some may not exist."""
        self._credentials, self._homes = _starts(files), _starts(homes)

    def holds(self, path: str) -> bool:
        """`path` is absolute. The agents, skills and themes in Berry's folders are not private."""
        path = f"{path.lower()}/"
        if path.startswith(self._credentials) or _PROCESS.match(path):
            return True
        inside = [home for home in self._homes if path.startswith(home)]
        return bool(inside) and not any(_WRITTEN_FOR_AGENTS.match(path, len(home)) for home in inside)


def _present(folder: str, paths: Iterable[str]) -> list[str]:
    """Those of the paths that may exist in a folder. One listing is much quicker than asking about each."""
    try:
        names = {name.lower() for name in os.listdir(folder)}  # noqa: PTH208
    except OSError:
        return []
    return [f"{folder}/{path}" for path in paths if path.partition("/")[0].lower() in names]


def _starts(paths: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return tuple({f"{os.path.realpath(path).lower()}/" for path in paths})
