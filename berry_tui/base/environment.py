"""The environment variables that a session's work runs with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from berry_tui.base.failure import Failure
from berry_tui.base.masking import SHORTEST_KEY

MISSING_SECRET = "missing_secret"
"""The code of a failure that has a call wait until a client brings the secret."""


@dataclass(frozen=True)
class Environment:
    variables: Mapping[str, str] = field(default_factory=dict)
    """All that is known, with the providers' keys. A child process gets `for_children`."""
    keys: frozenset[str] = frozenset()
    """The names of the variables that hold providers' keys, or the secrets of `[secrets]`."""
    missing: frozenset[str] = frozenset()
    """The names of secrets that the session was opened with, and that no client has brought since a restart."""

    @cached_property
    def for_children(self) -> Mapping[str, str]:
        """Without the providers' keys, under any name."""
        keys = [key for name in self.keys if len(key := self.variables.get(name, "").strip()) >= SHORTEST_KEY]
        others = ((name, value) for name, value in self.variables.items() if name not in self.keys)
        return {name: value for name, value in others if not any(key in value for key in keys)}

    def require(self, names: Iterable[str]) -> None:
        """Fail if any of these variables is a missing secret."""
        if needed := sorted(self.missing.intersection(names)):
            raise Failure(
                MISSING_SECRET,
                f"This needs {', '.join(needed)}. Berry stores no secret, and has been restarted since the session "
                "was opened. Run 'berry' in a terminal where that is set as it was.",
            )
