"""The names and defaults of a run's budget, and the size of the largest value."""

MAX_PAYLOAD_BYTES = 32 * 2**20

Limits = dict[str, float]

DEFAULT_LIMITS: Limits = {
    "calls": 500.0,
    "steps": 100_000.0,
    "deadline": 3600.0,
    "cost": 10.0,
    "depth": 32.0,
    "concurrency": 16.0,
}
