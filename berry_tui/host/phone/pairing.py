"""Which ntfy topic is the person's phone. Knowing the topic is all that it takes to answer, so it is a secret."""

from pathlib import Path

import msgspec

from berry_tui.base.home import Home

SERVER = "https://ntfy.sh"
AFTER_SECONDS = 60


class Pairing(msgspec.Struct, frozen=True):
    server: str
    topic: str
    after_seconds: float = AFTER_SECONDS
    """How long a request waits before the phone is told, and how long a job must take to be worth telling of."""

    @property
    def url(self) -> str:
        return f"{self.server}/{self.topic}"

    @property
    def button_topic(self) -> str:
        """Buttons post here, where the phone does not show it."""
        return f"{self.topic}-buttons"


def pairing_file(home: Home) -> Path:
    return home.data / "phone.json"


def read_pairing(home: Home) -> Pairing | None:
    try:
        return msgspec.json.decode(pairing_file(home).read_bytes(), type=Pairing)
    except (OSError, msgspec.DecodeError):
        return None
