"""A job's check must tell a project in which the job is done from one in which it is not."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.jobs.job import load_jobs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The benchmarks need Linux.")

JOBS = load_jobs()


@pytest.mark.parametrize("name", JOBS)
def test_a_job_is_done_only_once_it_is_solved(name, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    job = JOBS[name]
    job.lay_out(tmp_path)
    assert not job.is_done(tmp_path, job.prompt)
    answer = subprocess.check_output(["bash", "-c", job.solution], cwd=tmp_path, text=True)
    assert job.is_done(tmp_path, answer)
