"""Asking a model: its conversation, each request, retries and summaries."""
