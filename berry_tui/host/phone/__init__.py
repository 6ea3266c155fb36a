"""Reaching the person's phone through ntfy."""
