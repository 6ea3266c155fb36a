"""A whole job on three real projects, in the default chat: python -m tests.live.real_projects [NAME...]

Each project comes from its registry. A scripted model explores, edits, installs, builds, tests, serves, looks at the
diff and commits. The job passes if every step works, and the only prompts are for new hosts and for the commit.
"""

import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from berry_tui.base.home import Home
from berry_tui.tools.sandbox.own_folders import OwnFolders
from tests.support.hosts import stop_host
from tests.support.model_server import Call, ModelServer
from tests.support.terminal import ENTER, TAB, Terminal

SDIST = f"{sys.executable} -m venv pip && pip/bin/pip download -q --no-deps --no-binary {{0}} {{0}}=={{1}}"
COMMIT = "git -c user.name=a -c user.email=a@b commit -q"


class Project(NamedTuple):
    fetch: str
    folder: str
    file: str
    word: str
    """Text that occurs once in `file`."""
    lines: tuple[str, ...]
    serve: str


PROJECTS = {
    "python": Project(
        SDIST.format("inflection", "0.5.1"),
        "inflection-0.5.1",
        "inflection/__init__.py",
        "A port of Ruby",
        ("python3 -m venv .venv && .venv/bin/pip install -q -e . pytest", ".venv/bin/pytest -q test_inflection.py"),
        ".venv/bin/python -m http.server {}",
    ),
    "javascript": Project(
        "npm pack -s minimist@1.2.8",
        "package",
        "README.md",
        "parse argument options",
        ("npm pkg delete devDependencies && npm install -s tape@5 http-server", "npx tape 'test/*.js' > $TMPDIR/log"),
        "npx http-server -p {}",
    ),
    "c": Project(
        SDIST.format("hiredis", "2.3.2"),
        "hiredis-2.3.2/vendor/hiredis",
        "alloc.c",
        "Override hiredis",
        (
            "gcc -c alloc.c read.c sds.c && ar rcs libreader.a *.o",
            'echo \'#include "sds.h"\nint main() { return sdslen(sdsnew("ab")) != 2; }\' > try.c',
            "make try LDLIBS=libreader.a -f /dev/null && ./try",
        ),
        "python3 -m http.server {}",
    ),
}


def steps(project, port):
    yield Call("files_search", {"pattern": project.word})
    yield Call("files_read", {"path": project.file})
    yield Call("files_edit", {"path": project.file, "old": project.word, "new": f"{project.word} (edited)"})
    yield from (Call("process_run", {"command": line, "timeout": 600}) for line in project.lines)
    yield Call("process_start", {"command": project.serve.format(port)})
    page = f"until curl -sf localhost:{port}/{project.file}; do sleep 0.2; done"
    yield Call("process_run", {"command": f"{page} | grep edited"})
    yield Call("process_run", {"command": "git status --short | head && git diff | grep edited"})
    yield Call("process_run", {"command": f"{COMMIT} -am Edit", "outside": True})
    yield "The job is done."


def attempt(project, scratch):
    """Gives the prompts that the job met."""
    folder, home = scratch / project.folder, Home.at(scratch / "berry")
    os.environ |= {"BERRY_HOME": str(home.data), "BERRY_LOCAL_SERVERS": "", "BERRY_NOTIFY": ""}
    first = f"{project.fetch} && tar xof *gz && cd {folder} && git init -q && git add . && {COMMIT} -m Start"
    subprocess.run(first, shell=True, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script, prompts = steps(project, port), []
    with ModelServer(lambda _: next(script)) as model:
        model.configure(home)
        try:
            with Terminal(cwd=folder, columns=120, rows=50) as terminal:

                def new_prompt():
                    return next((one for one in re.findall(r"Allow .*\?", terminal.text) if one not in prompts), "")

                terminal.wait_for("─ auto ─")
                terminal.send(f"Do the job{ENTER}")
                while "The job is done." not in terminal.text:
                    terminal.wait_until(lambda: new_prompt() or "The job is done." in terminal.text, 600)
                    if prompt := new_prompt():
                        prompts.append(prompt)
                        terminal.send(f"{TAB}2")
                assert b"edited" in urlopen(f"http://localhost:{port}/{project.file}").read()
        finally:
            stop_host(home)
            OwnFolders.of(home, str(folder)).remove()
    for result in (message["content"] for message in model.requests[-1]["messages"] if message["role"] == "tool"):
        assert not re.search(r"Exit status [1-9]|The sandbox stopped|\"error\"", result[-500:]), result
    assert [one for one in prompts if "connect to" not in one] == [prompts[-1]] and "outside" in prompts[-1], prompts
    return prompts


if __name__ == "__main__":
    for name in sys.argv[1:] or PROJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            print(name, *attempt(PROJECTS[name], Path(scratch).resolve()), sep="\n  ", flush=True)
