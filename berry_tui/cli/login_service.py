"""Starting the host at login, as a systemd user unit or a launchd agent."""

import os
import plistlib
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import platformdirs

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import host_command, host_log
from berry_tui.protocol.wire import ANOTHER_HOST


def install(home: Home) -> str:
    file = _file(home)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_launchd_agent(home) if sys.platform == "darwin" else _systemd_unit(home).encode())
    except OSError as error:
        raise Failure("host", f"Cannot write {file}: {error.strerror}. Check that folder's permissions.") from error
    # launchd reads its agents at login by itself.
    if sys.platform != "darwin" and (reason := _systemctl("enable", file.name)):
        raise Failure(
            "host", f"Wrote {file}, but systemd did not enable it: {reason}\nRun 'berry host serve' at login instead."
        )
    return (
        f"The host now starts at login: {file}\nIt has none of your shell's keys; use api_key_cmd for unattended work."
    )


def uninstall(home: Home) -> str:
    file = _file(home)
    if not file.exists():
        return "The host was not set to start at login."
    if sys.platform != "darwin":
        _systemctl("disable", file.name)
    file.unlink()
    return "The host no longer starts at login."


def _file(home: Home) -> Path:
    name = f"berry-{sha256(bytes(home.data)).hexdigest()[:8]}"
    if sys.platform == "darwin":
        return Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
    return platformdirs.user_config_path("systemd") / "user" / f"{name}.service"


def _launchd_agent(home: Home) -> bytes:
    return plistlib.dumps(
        {
            "Label": _file(home).stem,
            "ProgramArguments": host_command(home),
            "EnvironmentVariables": {"PATH": os.environ.get("PATH", os.defpath)},
            "StandardErrorPath": str(host_log(home)),
            "RunAtLoad": True,
            "KeepAlive": {"Crashed": True},
        }
    )


def _systemd_unit(home: Home) -> str:
    command = " ".join(_quoted(word).replace("$", "$$") for word in host_command(home))
    path = _quoted(f"PATH={os.environ.get('PATH', os.defpath)}")
    return (
        "[Unit]\nDescription=Berry's background host\n\n"
        f"[Service]\nExecStart={command}\nEnvironment={path}\nRestart=on-failure\nSuccessExitStatus={ANOTHER_HOST}\n\n"
        "[Install]\nWantedBy=default.target\n"
    )


def _quoted(word: str) -> str:
    return '"' + word.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%", ord("\n"): "\\n"}) + '"'


def _systemctl(*words: str) -> str:
    """Why it failed, or ""."""
    try:
        done = subprocess.run(["systemctl", "--user", *words], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return "there is no systemctl."
    return (done.stderr.strip() or "it failed.") if done.returncode else ""
