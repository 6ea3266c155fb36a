"""What the pool and a worker both know. A worker starts in milliseconds, so this imports nothing."""

COMPUTE_SECONDS = 10
MEMORY_MIB = 256

STEP = 0
"""Feed the script its next step, and answer with what it did."""
REPLAY = 1
"""Feed it steps that it has had before, and answer with what the last one did."""
FORGET = 2
"""Free it. There is no answer."""

KEPT = 3
FREED = 4
"""The two kinds of answer, which say whether the worker still holds the script."""

PLACE = 5
"""No answer, but where a script that may be about to run out of time is."""

_HEADER = 13


def frame(kind: int, key: int, body: bytes = b"") -> bytes:
    return len(body).to_bytes(4) + kind.to_bytes(1) + key.to_bytes(8) + body


def take_frames(buffer: bytearray) -> list[tuple[int, int, bytes]]:
    """Remove the whole frames from the start of `buffer`, and give each as its kind, key and body."""
    frames = []
    while len(buffer) >= _HEADER and len(buffer) >= (end := _HEADER + int.from_bytes(buffer[:4])):
        frames.append((buffer[4], int.from_bytes(buffer[5:_HEADER]), bytes(buffer[_HEADER:end])))
        del buffer[:end]
    return frames
