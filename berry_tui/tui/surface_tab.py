"""The surfaces as a pane."""

from berry_tui.tui.surfaces.pane import SurfacePane

SurfaceTab = SurfacePane
