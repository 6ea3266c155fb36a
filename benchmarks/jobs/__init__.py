"""Small coding jobs, done by a real model."""
