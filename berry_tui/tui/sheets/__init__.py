"""Framed lists and texts above the composer."""
