"""Talking to one server over HTTP: the transport, its key, and what its errors mean."""
