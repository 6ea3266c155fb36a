"""The tree of steps that a run is made of. Running and recovering take the same path through it."""
