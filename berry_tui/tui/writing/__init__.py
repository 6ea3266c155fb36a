"""The composer, and the way from it to the host."""
