"""What Berry started is known as such, however it has cut its ties."""

import os
import shlex
import subprocess
import sys

import pytest

from berry_tui.base import offspring
from berry_tui.base.home import Home
from berry_tui.base.offspring import started_by_berry
from tests.support.tool_context import Session

linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the limit.")

ASK = """
import os, sys
from berry_tui.base.home import Home
from berry_tui.base.offspring import started_by_berry
print(*(started_by_berry(os.getpid(), Home.at(folder)) for folder in sys.argv[1:]))
"""


@linux
async def test_the_mark_outlasts_a_clean_environment_and_a_double_fork(workspace, home, tmp_path):
    ask = shlex.join([sys.executable, "-c", ASK, str(home.data), str(tmp_path / "other")])
    result = await Session(workspace, home).call("process.run", command=f"(env -i setsid nohup {ask} &) | cat")
    assert result["output"] == "True False\n"
    assert not started_by_berry(os.getpid(), home)


@linux
def test_a_berry_that_another_runs_keeps_both_marks(tmp_path):
    outer, inner, other = (Home.at(tmp_path / name) for name in "abc")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        for home in (outer, inner, inner, inner):
            offspring.mark(process.pid, home)
        assert [started_by_berry(process.pid, home) for home in (outer, inner, other)] == [True, True, False]
    assert started_by_berry(process.pid, other), "Once it has ended, it cannot be cleared."


def test_without_the_limit_an_ancestors_variable_tells(home, tmp_path):
    environment = {**os.environ, offspring.VARIABLE: offspring.new_mark(home)}
    no_limit = "from berry_tui.base import offspring; offspring._limit = lambda pid: None"
    ask = shlex.join([sys.executable, "-c", f"{no_limit}{ASK}", str(home.data), str(tmp_path / "other")])
    assert subprocess.check_output(f"env -i {ask}; true", shell=True, env=environment) == b"True False\n"
