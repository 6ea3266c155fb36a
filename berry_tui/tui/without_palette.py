"""Loading Textual without its command palette, which Berry does not use, and the dozen widgets that it brings."""

import sys
from types import ModuleType

_IMPORTED_NAMES = ("CommandListItem", "CommandPalette", "DiscoveryHit", "Hit", "Hits", "Provider", "SimpleProvider")


def leave_out_command_palette() -> None:
    """Call it before Textual is imported. Its other modules import these names, and only the palette uses them."""
    stand_in = ModuleType("textual.command")
    vars(stand_in).update(dict.fromkeys(_IMPORTED_NAMES, object))
    sys.modules.setdefault(stand_in.__name__, stand_in)
