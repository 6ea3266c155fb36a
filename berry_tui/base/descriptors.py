"""Open files. Each model request in flight holds one, and so does each session that is open."""

import errno
import os
import resource
from contextlib import suppress

# macOS refuses more than a limit of its own, whatever the hard limit says.
_WANTED = (1 << 20, 61_440, 24_576, 10_240)

_persons_own = 0


def raise_descriptor_limit() -> None:
    global _persons_own
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or wanted <= soft:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            _persons_own = soft
            return


def own_limit() -> int:
    """The limit that the person had, or 0 if it has not been raised."""
    return _persons_own


def with_own_limit(*command: str) -> list[str]:
    """The command, under the limit that the person had. Some programs fail or crawl with a high one."""
    if not _persons_own:
        return list(command)
    return ["/bin/sh", "-c", f'ulimit -Sn {_persons_own}; exec "$@"', "sh", *command]


def check_descriptors() -> None:
    """After something could not be opened, fail with the true cause if that is a lack of descriptors."""
    try:
        for descriptor in os.pipe():
            os.close(descriptor)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE):
            from berry_tui.base.failure import Failure  # Not sooner: the chat starts its host before msgspec loads.

            limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
            raise Failure(
                "too_many_files",
                f"Berry has used all {limit:,} open files that the system allows it; each request in flight holds one. "
                "Run fewer tasks at once, or raise the hard limit (ulimit -Hn) and start Berry again.",
            ) from error
