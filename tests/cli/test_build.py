import re
import signal
import subprocess
import sys

from tests.support import authors
from tests.support.authors import generator

cli = authors.cli


def test_it_prints_a_revision_that_follows_the_source(cli):
    generator("main", folder=".berry/agents")
    first = cli("build")
    assert re.fullmatch(r"[0-9a-f]{64}\n", first.out)
    assert cli("build", ".berry/agents") == first
    generator("main", folder=".berry/agents", tools=["files.read"])
    assert cli("build").out != first.out


def test_it_reports_all_errors(cli):
    generator("one", next="twp")
    generator("two", tols=[])
    result = cli("build")
    assert (result.code, result.out) == (2, "")
    assert re.search(r"one.md:2: .*'two'.*\n.*two.md:2: .*'tools'", result.err)


def test_watching_checks_each_change_and_survives_errors(workspace):
    generator("main", folder=workspace)
    command = [sys.executable, "-m", "berry_tui", "build", "--watch"]
    with subprocess.Popen(command, cwd=workspace, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        try:
            first = child.stdout.readline()
            generator("main", folder=workspace, next="nowhere")
            assert any("nowhere" in line for line in child.stdout)
            generator("main", folder=workspace)
            assert first in child.stdout
            child.send_signal(signal.SIGINT)
            assert child.wait(20) == 130
        finally:
            child.kill()
