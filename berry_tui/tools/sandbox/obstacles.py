"""Why a workspace can have no sandbox, and what mends that. Looking starts no process."""

import os
import sys
from contextlib import suppress

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.paths import lies_in
from berry_tui.base.programs import find_program
from berry_tui.tools.private import user_folder
from berry_tui.tools.scope import Scope

NO_SANDBOX = "no_sandbox"
"""The code of a failure whose message says why there can be no sandbox."""

SEATBELT = "/usr/bin/sandbox-exec"


def sandbox_program(scope: Scope) -> str:
    if sys.platform == "darwin" and os.access(SEATBELT, os.X_OK):
        return SEATBELT
    if sys.platform != "linux":
        raise Failure(NO_SANDBOX, "this system has none that Berry can use")
    if not (program := find_program("bwrap", scope.environment.variables, outside=scope.writable)):
        raise Failure(NO_SANDBOX, "bubblewrap is not installed")
    return program


def too_wide(folder: str, scope: Scope, home: Home) -> str:
    """Why commands may not write in a folder unasked, or ""."""
    real = os.path.realpath(folder)
    users = {os.path.realpath(user_folder(variables)) for variables in (scope.environment.variables, {})}
    if any(lies_in(user, real) for user in users):
        return "is a home folder, or holds one"
    settings = (f"{user}/{name}" for user in users for name in (".config", ".local/share", "Library/Preferences"))
    if any(lies_in(one, real) for one in map(os.path.realpath, (*settings, "/tmp", "/etc", "/usr/bin", "/var/run"))):
        return "is a folder of the system's"
    if lies_in(real, "/proc", "/sys", "/dev", *map(os.path.realpath, home)):
        return "is a folder of the system's, or Berry's own"
    return ""


def check_possible(scope: Scope, home: Home) -> None:
    if why := too_wide(str(scope.real_folder), scope, home):
        raise Failure(NO_SANDBOX, f"the workspace {why}")
    with suppress(OSError):
        if os.getuid() == 0 and os.stat(scope.folder).st_uid != 0:
            raise Failure(NO_SANDBOX, "root has no rights in it over this workspace, which is another user's")
    sandbox_program(scope)


def fix_for(reason: str) -> str:
    if "the workspace is" in reason:
        return "Start Berry in a project's folder."
    if reason.startswith("root "):
        return "Run Berry as the user who owns the workspace."
    if "not installed" in reason:
        return "Install it: 'sudo apt install bubblewrap', 'sudo dnf install bubblewrap' or the like."
    if sys.platform != "linux":
        return "Use the mode ask, and please report this."
    if _setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        return (
            "AppArmor keeps bubblewrap from making user namespaces. Save this line as /etc/apparmor.d/bwrap, and run "
            "'sudo systemctl reload apparmor':\n"
            "abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"
        )
    for name, value in (("kernel/unprivileged_userns_clone", 1), ("user/max_user_namespaces", 15000)):
        if _setting(name) == "0":
            return f"User namespaces are off. Turn them on: 'sudo sysctl {name.replace('/', '.')}={value}'."
    return (
        "It needs Linux 5.1 or newer, and leave to make user namespaces, which most containers withhold. "
        "'bwrap --unshare-all --ro-bind / / --proc /proc true' must succeed."
    )


def _setting(name: str) -> str:
    try:
        with open(f"/proc/sys/{name}", encoding="ascii") as file:
            return file.read().strip()
    except OSError:
        return ""
