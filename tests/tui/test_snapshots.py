"""Each pane as text, in snapshots/. To accept a change: UPDATE_SNAPSHOTS=1 pytest tests/tui/test_snapshots.py"""

import os
import time
from pathlib import Path

import pytest

from berry_tui import __version__
from tests.tui.scenes import NOW, SCENES

STORED = Path(__file__).parent / "snapshots"


@pytest.fixture(autouse=True)
def stopped_clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: NOW)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("size", [(80, 24), (160, 50)], ids="{0[0]}x{0[1]}".format)
@pytest.mark.parametrize("name", SCENES)
async def test_the_screen_is_as_stored(played, host, name, size):
    file = STORED / f"{name}-{size[0]}x{size[1]}.txt"
    async with played(size) as screen:
        await screen.shows("● assistant")
        await SCENES[name](screen, host)

        def shown():
            return screen.text.replace(__version__, "VERSION") + "\n"

        if os.environ.get("UPDATE_SNAPSHOTS"):
            await screen.pilot.pause(0.2)
            file.write_text(shown(), "utf-8")
        stored, deadline = file.read_text("utf-8"), time.monotonic() + 15
        await screen.until(lambda: shown() == stored or time.monotonic() > deadline)
        assert shown() == stored
