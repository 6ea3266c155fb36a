"""Turns Markdown sources into checked, immutable builds. It needs no model and no network."""
