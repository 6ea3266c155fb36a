"""What the full screen, line mode and editors share: the /commands, and how typed and pasted text is read."""
