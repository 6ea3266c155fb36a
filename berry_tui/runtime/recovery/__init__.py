"""What the journal holds of unfinished runs, and closing what a crash left open."""
