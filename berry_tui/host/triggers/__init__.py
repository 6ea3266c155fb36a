"""Waking work from outside: webhooks, watched files, and the queue of their deliveries."""
