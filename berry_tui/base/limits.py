"""The names and defaults of a run's budget."""

Limits = dict[str, float]

DEFAULT_LIMITS: Limits = {
    "calls": 500,
    "steps": 100_000,
    "deadline": 3600,
    "cost": 10,
    "depth": 32,
    "concurrency": 16,
}
