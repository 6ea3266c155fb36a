"""Durable runtimes doing the same work against a loopback model."""
