"""Real toolchains in the sandbox, with real packages from their registries: python tests/live/toolchains.py [NAME...]

Each job runs through `berry run --mode auto`, in a new project, with every host allowed and nothing else. A toolchain
that is not on PATH is skipped. Berry's home is a scratch one; your own home is the one that the sandbox hides.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from berry_tui.base.home import Home
from berry_tui.tools.sandbox.own_folders import OwnFolders

AGENT = """---
name: lines
description: Runs shell lines until one fails.
language: javascript
input: {type: array}
tools: [process.run]
---
export default async function (lines, tools) {
  for (const command of lines) {
    const result = await tools['process.run']({command, timeout: 600});
    if (result.exit || result.note) return {command, ...result};
  }
  return {};
}
"""
GO = 'package main\nimport ("fmt"; "github.com/google/uuid")\nfunc main() { fmt.Println(uuid.Nil) }'
JOBS = {
    "python3": [
        "python3 -m venv .venv && .venv/bin/pip install -q requests pytest",
        ".venv/bin/pip install -q six && echo 'def test(): import requests, six' > test_a.py && .venv/bin/pytest -q",
        "python3 -c 'import multiprocessing as m; assert m.Manager().list([1])[0] and m.Pool(2).map(abs, [-1])'",
        "rm -rf .venv",
    ],
    "pyenv": ["pyenv versions && pyenv local $(pyenv versions --bare | tail -1) && pyenv exec python -m venv v"],
    "uv": ["uv init -q --name demo && uv add -q idna", "uv run python -c 'import idna'", "uvx -q pycowsay moo"],
    "npm": [
        "npm init -y && npm install is-odd typescript && echo 'let a: number = 1' > a.ts && npx tsc a.ts",
        'npm ci && npm pkg set scripts.test=\'node -e "require(\\"is-odd\\")"\' && npm test',
    ],
    "cargo": ["cargo init -q --name demo && cargo run -q", "cargo test -q && cargo clean"],
    "cargo add": ["cargo init -q --name demo && cargo add -q itoa && cargo run -q", "cargo test -q --offline"],
    "go": ["go mod init demo && echo 'package main; func main() {}' > main.go && go run .", "go vet && go test"],
    "go get": [f"go mod init demo && echo '{GO}' > main.go && go mod tidy && go run ."],
    "gcc": ["echo 'int main() { return 0; }' > a.c && gcc -O2 a.c && ./a.out"],
    "make": ["printf 'all: a b\\na b:\\n\\ttouch $@\\n' > Makefile && make -j2 && test -e b"],
    "git": [
        "echo two >> README && git status && git log -p && git blame README && git grep one && git diff | grep two"
    ],
}


def attempt(name):
    with tempfile.TemporaryDirectory() as scratch:
        project, agent = Path(scratch, "project").resolve(), Path(scratch, "lines.md")
        home = Home.at(f"{scratch}/home")
        project.mkdir()
        agent.write_text(AGENT)
        if name == "git":
            first = "git init -q && echo one > README && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
            subprocess.run(first, shell=True, cwd=project, check=True)
        options = ["--input", json.dumps(JOBS[name]), "--mode", "auto", "--grant", "process.network"]
        done = subprocess.run(
            [sys.executable, "-m", "berry_tui", "run", agent, *options],
            cwd=project,
            env=os.environ | {"BERRY_HOME": str(home.data)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        OwnFolders.of(home, str(project)).remove()
    return "" if done.stdout.strip() == "{}" else done.stdout + done.stderr


if __name__ == "__main__":
    failures = 0
    for name in sys.argv[1:] or JOBS:
        fault = attempt(name) if shutil.which(name.split()[0]) else None
        failures += bool(fault)
        print(f"{name:11}{'skipped' if fault is None else fault or 'works'}", flush=True)
    sys.exit(bool(failures))
