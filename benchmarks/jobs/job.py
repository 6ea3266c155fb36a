"""One job: its project, its request and its check."""

import os
import subprocess
import tomllib
from pathlib import Path

import msgspec

JOBS = Path(__file__).with_name("jobs.toml")


class Job(msgspec.Struct, frozen=True):
    prompt: str
    check: str
    files: dict[str, str]
    setup: str = ""
    """A shell line that makes the files which are too long to write out."""
    solution: str = ""

    def lay_out(self, project: Path) -> None:
        for name, text in self.files.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        subprocess.run(["bash", "-c", self.setup], cwd=project, check=True)

    def is_done(self, project: Path, answer: str) -> bool:
        variables = os.environ | {"ANSWER": answer, "PYTHONDONTWRITEBYTECODE": "1"}
        command = ["timeout", "60", "bash", "-c", self.check]
        done = subprocess.run(command, cwd=project, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
        return done.returncode == 0


def load_jobs(path: Path = JOBS) -> dict[str, Job]:
    return msgspec.convert(tomllib.loads(path.read_text()), dict[str, Job])
