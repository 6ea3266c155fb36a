"""Hooks as people declare them, and commands in the format of Claude Code. `runtime/hooks/` decides when they run."""
