"""When a failed request is worth sending again."""

import random

from berry_tui.models.connection import ModelFailure

MAX_ATTEMPTS = 6
MAX_WAIT_SECONDS = 120
# Enough for a server that is restarting. One that is not running should be reported at once.
_UNREACHABLE_WAITS = (0.2, 0.6)


def retry_delay(failure: ModelFailure, attempt: int) -> float | None:
    """Seconds to wait after attempt number `attempt` (from 1) has failed, or None to give up."""
    if not failure.retryable or attempt >= MAX_ATTEMPTS:
        return None
    if failure.code == "unreachable":
        return _UNREACHABLE_WAITS[attempt - 1] if attempt <= len(_UNREACHABLE_WAITS) else None
    if failure.retry_after is not None:
        return failure.retry_after if failure.retry_after <= MAX_WAIT_SECONDS else None
    return round(0.25 * 2.0**attempt * random.uniform(0.75, 1), 2)
