"""Sandboxes for routines that are written in code."""
