"""A real host under a light load for a long time, in which nothing may grow."""
