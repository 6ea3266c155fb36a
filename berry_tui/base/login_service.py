"""Starting the host at login, as a systemd user unit or a launchd agent."""

import os
import plistlib
import shutil
import subprocess
import sys
from hashlib import sha256
from html import escape
from pathlib import Path

import platformdirs

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import ANOTHER_HOST, host_command, host_log

ASK_SECONDS, CHANGE_SECONDS = 1, 20
"""How long systemd may take to say that it runs, and to enable or disable a unit."""


def first_schedule_notice(home: Home) -> str:
    """What to show the person when a schedule has been made. It is empty from the second time on, and never fails."""
    try:
        (home.data / "told-of-reboots").touch(0o600, exist_ok=False)
        return "" if is_installed(home) else reboot_advice()
    except OSError:
        return ""


def reboot_advice() -> str:
    """That a reboot stops schedules, and what to do about it on this machine."""
    if _has_service_manager():
        return "A reboot stops schedules until you open Berry. To keep them going, run 'berry host install'."
    return (
        "A reboot stops schedules until you open Berry, and there is no systemd or launchd here. "
        "To keep them going, run 'berry host start' at boot, as cron's @reboot can."
    )


def is_installed(home: Home) -> bool:
    return _file(home).exists() and _has_service_manager()


def starts_this_install(home: Home) -> bool:
    """Whether the installed service runs the Python environment that this process runs in."""
    folder = f"{Path(sys.executable).parent}/"
    # The name of the program is left out, since python and python3 are the same.
    written = escape(folder, quote=False) if sys.platform == "darwin" else f"ExecStart={_argument(folder)[:-1]}"
    return written in _file(home).read_text("utf-8", "replace")


def install(home: Home) -> str:
    file = _file(home)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(_launchd_agent(home) if sys.platform == "darwin" else _systemd_unit(home).encode())
    except OSError as error:
        raise Failure("host", f"Cannot write {file}: {error.strerror}. Check that folder's permissions.") from error
    # launchd reads its agents at login by itself.
    if sys.platform != "darwin" and (reason := _systemctl("enable", file.name)):
        file.unlink()
        raise Failure("host", f"systemd did not enable the host: {reason}\nRun 'berry host start' at login instead.")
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


def _has_service_manager() -> bool:
    if sys.platform == "darwin":
        return True
    # The folder is how systemd says that it runs. A container may lack it, and still reach the user's systemd.
    return bool(shutil.which("systemctl")) and (
        Path("/run/systemd/system").is_dir() or not _systemctl("show-environment", seconds=ASK_SECONDS)
    )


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
    command = " ".join(map(_argument, host_command(home)))
    path = _quoted(f"PATH={os.environ.get('PATH', os.defpath)}")
    return (
        "[Unit]\nDescription=Berry's background host\n\n"
        f"[Service]\nExecStart={command}\nEnvironment={path}\nRestart=on-failure\nSuccessExitStatus={ANOTHER_HOST}\n\n"
        "[Install]\nWantedBy=default.target\n"
    )


def _argument(word: str) -> str:
    return _quoted(word).replace("$", "$$")


def _quoted(word: str) -> str:
    return '"' + word.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%", ord("\n"): "\\n"}) + '"'


def _systemctl(*words: str, seconds: float = CHANGE_SECONDS) -> str:
    """Run systemctl for this user. Gives the reason if it fails, and otherwise an empty text."""
    try:
        done = subprocess.run(
            ["systemctl", "--user", *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            timeout=seconds,
            check=False,
        )
    except FileNotFoundError:
        return "there is no systemctl."
    except subprocess.TimeoutExpired:
        return "it does not answer."
    return (done.stderr.decode(errors="replace").strip() or "it failed.") if done.returncode else ""
