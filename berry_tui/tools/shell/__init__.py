"""Reading a shell line before it runs: its commands, their words, the paths they reach and the secrets they need."""
