"""The environment for a command that nobody watches, in which it cannot wait for an editor, a pager or a password."""

import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress

from berry_tui.base.files import replace_file
from berry_tui.base.home import Home

ASKPASS_SECONDS = 3
"""How long the person's program for passwords has to answer. One that looks a password up needs less."""

_EDITORS = (
    *("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GH_EDITOR", "HGEDITOR", "JJ_EDITOR", "SVN_EDITOR"),
    *("KUBE_EDITOR", "SUDO_EDITOR", "SYSTEMD_EDITOR", "PSQL_EDITOR", "SOPS_EDITOR"),
)
_PAGERS = ("PAGER", "GIT_PAGER", "GH_PAGER", "MANPAGER", "AWS_PAGER", "SYSTEMD_PAGER", "PSQL_PAGER", "BAT_PAGER")
_ASKPASS = ("GIT_ASKPASS", "SSH_ASKPASS", "SUDO_ASKPASS")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "DEBIAN_FRONTEND": "noninteractive",
}
_HURRIED = """\
import subprocess, sys
try:
    done = subprocess.run(sys.argv[2:], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, timeout=float(sys.argv[1]))
except subprocess.TimeoutExpired:
    sys.exit("Nobody can answer a prompt here. Ask the person to sign in, or to run this command themselves.")
sys.stdout.buffer.write(done.stdout)
sys.exit(done.returncode)
"""


def unattended(environment: Mapping[str, str], home: Home) -> dict[str, str]:
    """An editor leaves its file as it is, a pager prints, and a prompt for a password fails."""
    askpass = {name: _hurried(environment[name], home) for name in _ASKPASS if environment.get(name)}
    # Without this, Git would ask the program in its own settings.
    askpass.setdefault("GIT_ASKPASS", askpass.get("SSH_ASKPASS", ""))
    if "SSH_ASKPASS" not in askpass:
        askpass["SSH_ASKPASS_REQUIRE"] = "never"
    # With GPG_TTY, gpg would draw its prompt over the chat.
    kept = {name: value for name, value in environment.items() if name != "GPG_TTY"}
    return kept | dict.fromkeys(_EDITORS, "true") | dict.fromkeys(_PAGERS, "cat") | askpass | _NO_PROMPTS


def _hurried(program: str, home: Home) -> str:
    """The path of a script that runs the program, and gives up on it when it seems to wait for a person."""
    from hashlib import sha256

    command = shlex.join([sys.executable, "-I", "-S", "-c", _HURRIED, str(ASKPASS_SECONDS), program])
    script = os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n')
    path = home.folder("askpass") / sha256(script).hexdigest()[:16]
    if not os.access(path, os.X_OK):
        with suppress(OSError):  # Then a prompt fails at once, and other commands still run.
            replace_file(path, script)
            path.chmod(0o700)
    return str(path)
