"""What the engine's process is told to do, and how it reports back."""

from collections.abc import Callable
from typing import Any

Orders = dict[str, Any]
Report = Callable[[Orders], None]
