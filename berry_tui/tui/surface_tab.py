"""The surfaces as a pane that can be moved to while it is hidden."""

from berry_tui.tui.surfaces.pane import SurfacePane


class SurfaceTab(SurfacePane):
    def on_show(self) -> None:
        # The focus looks for the first control in view, and found none while the tab was hidden.
        self.call_later(lambda: self.watch_has_focus(self.has_focus))
