"""Fetching a Git repository that the person has named."""

import re
import subprocess
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line
from berry_tui.language.limits import GIT_SECONDS

GIT_URL = re.compile(r"(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:")

_WEB_LOGIN = re.compile(r"(https?://)[^/\s]*@")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


def clone(source: str, folder: Path, *, links: bool = False) -> str:
    """Gives the commit. `source` is a URL, and may end in `#` and a tag, a branch or a commit.

    Without `links`, links become plain files, so that a repository cannot pull this machine's files in.
    """
    url, mark, tag = source.partition("#")
    if mark and not tag:
        raise Failure("usage", "The URL ends in #. Put a tag or a branch after it, or leave it out.")
    fix = f"Check the URL, access, and that {tag} is a tag or a branch there" if tag else "Check the URL and access"

    def git(*words: str) -> str:
        try:
            result = subprocess.run(
                ["git", *words],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=GIT_SECONDS,
            )
        except FileNotFoundError as error:
            raise Failure("library", "git is not installed. Install it, or add this from a folder.") from error
        except subprocess.TimeoutExpired:
            reason = f"no answer within {GIT_SECONDS} s"
        else:
            if result.returncode == 0:
                return result.stdout.strip()
            reason = result.stderr.strip().partition("\n")[0]
        raise Failure("library", one_line(without_login(f"Cannot clone {source} ({reason}). {fix}."), 600))

    command = ["clone", "--quiet", *["--config=core.symlinks=false"] * (not links)]
    if _COMMIT.fullmatch(tag):
        git(*command, "--no-checkout", "--", url, str(folder))
        git("-C", str(folder), "checkout", "--quiet", tag, "--")
    else:
        git(*command, "--depth=1", *[f"--branch={tag}"] * bool(tag), "--", url, str(folder))
    return git("-C", str(folder), "rev-parse", "HEAD")


def without_login(text: str) -> str:
    """A token in a URL must reach no file, since files get committed and shared."""
    return _WEB_LOGIN.sub(r"\1", text)
