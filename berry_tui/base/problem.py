"""A failure as data. It is apart from `Failure`, which the chat needs before it has loaded msgspec."""

from msgspec import Struct


class Problem(Struct, frozen=True):
    """`message` says what failed, on what, and what to do. `code` is for programs."""

    code: str
    message: str
