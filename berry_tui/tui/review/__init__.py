"""The review screen: what has changed, by turn and by task, with keys that undo it or comment on it."""
