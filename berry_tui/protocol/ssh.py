"""Running `berry` on another machine through the system's ssh. Nothing of this machine's goes with it."""

import re
import shlex
from typing import NamedTuple
from urllib.parse import unquote

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line

SSH_FAILED, NOT_INSTALLED = 255, 127

_ADDRESS = re.compile(r"ssh://((?:\w[\w.@-]*@)?(?:\w[\w.-]*|\[[0-9a-fA-F:]+\]))(?::([0-9]{1,5}))?(/[^\0]*)?")
_OPTIONS = (
    *("ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none", "EscapeChar=none"),
    *("ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3"),
)
# Keys and toolchains are set up in a login shell's profile, which ssh does not read for a command. What the profile
# prints or reads must not touch the command's own input and output, so those wait as descriptors 3 and 4.
_THROUGH_LOGIN_SHELL = (
    'export BERRY_SSH_LINE="$1" BERRY_SSH_PATH="$PATH"; '
    "case $SHELL in */bash|*/zsh|*/fish|*/ksh) shell=$SHELL;; *) shell=sh;; esac; "
    'exec "$shell" -l -c \'exec /bin/sh -c "$BERRY_SSH_LINE"\' 3>&1 4<&0 >/dev/null </dev/null'
)
_AFTER_LOGIN = (
    'exec >&3 <&4 3>&- 4<&-; PATH="$PATH:$BERRY_SSH_PATH:$HOME/.local/bin"; unset BERRY_SSH_LINE BERRY_SSH_PATH'
)


class Machine(NamedTuple):
    address: str
    """As it was given to --host."""
    destination: str
    port: str
    folder: str
    """Empty for the one in which ssh starts."""

    @classmethod
    def at(cls, address: str) -> "Machine":
        if not (found := _ADDRESS.fullmatch(address)):
            forms = "ssh://NAME, ssh://USER@NAME:PORT or ssh://NAME/~/FOLDER"
            raise Failure("usage", f"--host cannot be {one_line(address, 80)!r}. Write {forms}.")
        folder = re.sub(r"^/(~(/|$)|$)", r"\1", unquote(found[3] or ""))
        return cls(address, re.sub(r"[\[\]]", "", found[1]), found[2] or "", folder)

    @property
    def name(self) -> str:
        return self.destination.rpartition("@")[2]

    @property
    def program(self) -> str:
        """How the person starts a command there."""
        is_plain = re.fullmatch(r"[\w@%:./~-]+", self.address)  # A shell leaves a `~` alone inside a word.
        return f"berry --host {self.address if is_plain else shlex.quote(self.address)}"

    def command(self, words: list[str], *options: str) -> list[str]:
        """The ssh command that runs `berry WORDS` there."""
        missing = f"error: Berry is not on the PATH of {self.name}. Install it there, or link it into ~/.local/bin."
        lines = [_AFTER_LOGIN, f"export BERRY_REACHED_AS={shlex.quote(self.program)}"]
        if self.folder:
            inside = self.folder.removeprefix("~")
            path = '"$HOME"' * (inside != self.folder) + shlex.quote(inside)
            lines.append(f"cd {path} 2>/dev/null || {_exit(f'error: {self.name} has no folder {self.folder}.', 2)}")
        lines += [f"command -v berry >/dev/null || {_exit(missing, NOT_INSTALLED)}", f"exec berry {shlex.join(words)}"]
        line = " ".join(
            ["exec /bin/sh -c", _for_any_shell(_THROUGH_LOGIN_SHELL), "sh", _for_any_shell("; ".join(lines))]
        )
        settings = [word for option in _OPTIONS for word in ("-o", option)]
        return ["ssh", *options, *settings, *["-p", self.port] * bool(self.port), "--", self.destination, line]


def no_ssh(error: OSError) -> Failure:
    return Failure("usage", f"Cannot start ssh: {error.strerror}. Install OpenSSH's client.")


def _exit(message: str, code: int) -> str:
    return f"{{ printf '%s\\n' {shlex.quote(one_line(message, 500))} >&2; exit {code}; }}"


def _for_any_shell(text: str) -> str:
    """One quoted word. The person's shell there reads it first, and fish and csh quote in other ways than sh."""
    return "'" + re.sub(r"['\\!]", r"'\\\g<0>'", text) + "'"
