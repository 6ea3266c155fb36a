"""The earlier place of these names."""

from berry_tui.base.kept import MAX_BYTES, read_kept
from berry_tui.tools.plugins import plugins

__all__ = ["MAX_BYTES", "plugins", "read_kept"]
