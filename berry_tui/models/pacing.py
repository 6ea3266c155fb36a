"""How long a stream is left unread, so that a fast one is handled in batches."""

FRAME_SECONDS = 0.008
LONGEST_REST_SECONDS = 0.1
UNSEEN_DELAY = 0.02
"""The end of a reply that nobody is shown may be noticed late by this part of the time that it took."""
BACKLOG_BYTES = 16 << 10


def rest_seconds(*, shown: bool, streamed_seconds: float, waited_seconds: float, size: int) -> float:
    """After a read of `size` bytes. There is no rest while a stream is new, slow, or ahead of its reader."""
    rest = FRAME_SECONDS if shown else min(max(streamed_seconds * UNSEEN_DELAY, FRAME_SECONDS), LONGEST_REST_SECONDS)
    return rest if waited_seconds < rest <= streamed_seconds and size < BACKLOG_BYTES else 0
