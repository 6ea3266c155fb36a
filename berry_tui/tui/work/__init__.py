"""What goes on in the background: the tree, a task as it streams, and a run's path."""
