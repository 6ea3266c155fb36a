"""The conversation, drawn as lines. Its cost follows what is on the screen, never the length of the session."""
