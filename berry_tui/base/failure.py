"""The one kind of error that a person, a model or a calling routine is meant to read."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from berry_tui.base.problem import Problem

PASSING = frozenset(
    {
        *("unreachable", "connection", "timeout", "unavailable", "rate_limited", "certificate"),
        *("no_credit", "bad_key", "missing_key", "missing_secret", "no_model"),
        *("config", "build", "no_folder"),
    }
)
"""The codes of causes that can pass, by themselves or once the person mends them. Work waits for these."""


class Failure(Exception):
    """An expected failure. Front ends show its message, never a traceback."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message

    @classmethod
    def of(cls, problem: "Problem") -> "Failure":
        return cls(problem.code, problem.message)

    @property
    def problem(self) -> "Problem":
        from berry_tui.base.problem import Problem

        return Problem(self.code, self.message)
