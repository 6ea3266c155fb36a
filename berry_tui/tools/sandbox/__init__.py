"""The operating-system sandbox in which commands run unasked. `map.py` says what they can reach."""
