"""The /commands. None of this is imported until one is typed."""
