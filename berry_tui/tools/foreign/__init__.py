"""The files of Claude Code and Codex, translated into skills, routines, servers and rules."""
