"""What a process that lives long lets go of."""

from berry_tui.protocol.commands import Start
from berry_tui.protocol.values import Settings
from berry_tui.runtime.services import REMEMBERED_SOURCES
from tests.support.harness import js


async def test_a_follower_keeps_only_the_latest_results(berry, monkeypatch):
    monkeypatch.setattr("berry_tui.protocol.follower.REMEMBERED_RESULTS", 2)
    berry.routines(echo=js("return input"))
    await berry.open()
    for number in range(4):
        await berry.result(await berry.do(Start, "echo", number))
    assert [ended.value for ended in berry.follower.results.values()] == [2, 3]


async def test_a_host_keeps_only_the_sources_that_were_used_last(berry, tmp_path):
    await berry.open()

    def sources(name):
        return berry.host.services.sources(Settings(folder=str(tmp_path / name)))

    idle, busy = sources("idle"), sources("busy")
    for number in range(REMEMBERED_SOURCES):
        sources(str(number))
        assert sources("busy") is busy
    assert sources("idle") is not idle
