"""Opening an address in the person's browser. Python's own way would read this process's variables, not a session's."""

import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from berry_tui.base.programs import find_program


def _commands(variables: Mapping[str, str]) -> list[str]:
    if "BROWSER" in variables:
        return [variables["BROWSER"], *variables["BROWSER"].split(":")]
    if variables.get("SSH_CONNECTION"):
        return []  # The person is not at this screen.
    if sys.platform == "darwin":
        return ["open"]
    has_screen = variables.get("DISPLAY") or variables.get("WAYLAND_DISPLAY")
    return ["wslview"] * ("WSL_DISTRO_NAME" in variables) + ["xdg-open"] * bool(has_screen)


def open_in_browser(address: str, variables: Mapping[str, str]) -> bool:
    """Whether a browser was started. BROWSER names another program, or is empty for none."""
    if not address.startswith(("https://", "http://")):
        return False  # The system would hand any other kind to some other program.
    nowhere = subprocess.DEVNULL
    for command in _commands(variables):
        with suppress(ValueError, OSError):
            name, *words = shlex.split(command)
            if program := find_program(name, variables):
                words = [word.replace("%s", address) for word in words] + [address] * ("%s" not in command)
                browser = subprocess.Popen(
                    [program, *words],
                    stdin=nowhere,
                    stdout=nowhere,
                    stderr=nowhere,
                    env=variables,
                    start_new_session=True,
                )
                threading.Thread(target=browser.wait, daemon=True).start()
                return True
    return False
