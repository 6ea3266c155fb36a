"""The names and defaults of a run's budget and of the daily allowance, and the size of the largest value."""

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

COST_PER_DAY = "cost_per_day"
"""The limit on all work that no person's message started. It is no part of one run's budget."""
DEFAULT_COST_PER_DAY = 20.0
TOKENS_PER_DOLLAR = 200_000
"""How a model that is billed at an unknown price counts against the limits that are given in dollars."""
