import shlex
from pathlib import Path

import pytest

from tests.support import authors
from tests.support.authors import routine

cli = authors.cli


@pytest.mark.parametrize("template", ["resident", "generator", "classifier", "code", "flow"])
def test_what_it_says_to_run_next_works(cli, template):
    result = cli("new", "team.helper", "--template", template, "--path", "my agents")
    test, graph, _ = (shlex.split(line)[1:] for line in result.out.split("Next:\n")[1].splitlines())
    assert "1 passed" in cli(*test).out
    assert "team.helper" in cli(*graph).out
    assert cli("build", "my agents").err == ""


@pytest.mark.parametrize("name", ["2027", "null", "1e3"])
def test_a_name_that_yaml_would_misread_stays_a_name(cli, name):
    cli("new", name, "--template", "flow")
    assert "1 passed" in cli("test").out


def test_it_never_overwrites(cli):
    mine = routine("a_review", "Mine.", folder=".berry/agents")
    assert cli("new", "a", "--template", "flow").code == 2
    assert list(mine.parent.iterdir()) == [mine]
    assert "Mine." in mine.read_text()


@pytest.mark.parametrize("name", ["../up", "two words", "files.mine", "assistant", "x" * 300])
def test_a_name_that_cannot_work_is_refused(cli, name):
    assert cli("new", name).code == 2
    assert not Path(".berry").exists()


@pytest.mark.parametrize("agent", ["assistant", "author", "chat", "panel", "researcher", "tour", "watcher"])
def test_a_copy_of_a_shipped_agent_builds_and_passes_its_cases(cli, agent):
    assert cli("new", "my-own", "--from", agent).code == 0
    assert "my-own" in cli("graph", "my-own").out
    tested = cli("test")
    assert (tested.code, "passed" in tested.out) == (0, True), tested.out


def test_only_a_shipped_agent_can_be_copied(cli):
    assert "Name one of assistant" in cli("new", "mine", "--from", "../themes").err
