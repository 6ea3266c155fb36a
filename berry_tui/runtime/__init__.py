"""Runs routines: calls, ports, budgets, grants and recovery."""
