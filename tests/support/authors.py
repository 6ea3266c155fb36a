"""Writing routines and typing `berry` commands, as an author does."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from berry_tui.cli import dispatch

GENERATION = {"select": {"operation": "generation"}}
PORTS = {"input": True, "output": True}


class Result(NamedTuple):
    code: int
    out: str
    err: str


def routine(name, body="Go.", folder=".", **header):
    path = Path(folder, f"{name.rpartition('.')[2]}.md")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"---\n{json.dumps({'name': name, 'description': 'A test.', **header})}\n---\n{body}\n")
    return path


def code(name, body, **header):
    source = f"export default async function (input, tools, context) {{ {body} }}"
    return routine(name, source, language="javascript", **header)


def generator(name, **header):
    return routine(name, model=GENERATION, **header)


def classifier(name, labels, **header):
    return routine(name, model={"select": {"operation": "classification"}}, output={"enum": labels}, **header)


@pytest.fixture
def cli(workspace, monkeypatch, capfd):
    """Runs a command in this process, in the workspace."""
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("COLUMNS", "120")

    def run(*words):
        with Path("/dev/null").open() as nothing:
            monkeypatch.setattr("sys.stdin", nothing)
            return Result(dispatch([str(word) for word in words]), *capfd.readouterr())

    return run
