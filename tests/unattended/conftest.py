import pytest

from tests.support.harness import ManualClock


@pytest.fixture
def clock(berry):
    berry.clock = ManualClock()
    return berry.clock


@pytest.fixture
def notifications(tmp_path, monkeypatch):
    """Gives the desktop notifications so far, each as its title and body."""
    log, program = tmp_path / "notified", tmp_path / "notifier"
    log.touch()
    program.write_text(f'#!/bin/sh\necho "$1: $2" >> {log}\n')
    program.chmod(0o700)
    monkeypatch.setenv("BERRY_NOTIFY", str(program))
    return lambda: log.read_text().splitlines()
