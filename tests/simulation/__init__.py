"""Generated compositions, crashed at every point where a commit can end, and restored."""
