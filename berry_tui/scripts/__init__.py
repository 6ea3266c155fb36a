"""Runs routines that are written in code, each language in worker processes of its own."""
