"""Starting the host at login. systemctl is a stand-in, and HOME is a scratch folder."""

import sys

import pytest

from berry_tui.base.home import Home
from berry_tui.base.login_service import first_schedule_notice
from tests.support.harness import run_command
from tests.support.hosts import systemctl  # noqa: F401 - It is a fixture.

pytestmark = pytest.mark.usefixtures("systemctl")
on_linux = pytest.mark.skipif(sys.platform == "darwin", reason="macOS always has launchd")


def services(script):
    return list(script.parent.rglob("berry-*"))


def test_install_writes_a_login_service_and_uninstall_removes_it(home, systemctl):  # noqa: F811
    assert run_command("host", "install").returncode == 0
    (service,) = services(systemctl)
    assert "berry_tui.host" in service.read_text() and str(home.data) in service.read_text()
    assert sys.platform == "darwin" or (systemctl.parent / "asked").read_text() == f"--user enable {service.name}\n"
    assert run_command("host", "uninstall").returncode == 0
    assert not service.exists()


@on_linux
def test_an_install_that_systemd_refuses_does_not_count_as_one(systemctl):  # noqa: F811
    systemctl.write_text("#!/bin/sh\necho 'Failed to connect to bus' >&2; exit 1\n")
    refused = run_command("host", "install")
    assert refused.returncode == 1 and "Failed to connect to bus" in refused.stderr
    assert services(systemctl) == []


def test_each_home_gets_the_offer_once(home, tmp_path):
    for each in (home, Home.at(tmp_path / "another")):
        each.folder()
        assert "'berry host install'" in first_schedule_notice(each)
        assert first_schedule_notice(each) == ""


def test_there_is_no_offer_where_it_is_installed(home):
    home.folder()
    run_command("host", "install")
    assert first_schedule_notice(home) == ""


@on_linux
def test_without_systemd_the_person_is_told_once_what_to_do_instead(home, monkeypatch, workspace):
    home.folder()
    monkeypatch.setenv("PATH", str(workspace))
    notice = first_schedule_notice(home)
    assert "reboot stops schedules" in notice and "'berry host start'" in notice and "install" not in notice
    assert first_schedule_notice(home) == ""
