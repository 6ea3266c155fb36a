"""What the `berry` command's exit code says, other than 0 for done."""

FAILED = 1
USAGE = 2
WAITING = 3
INTERRUPTED = 130
