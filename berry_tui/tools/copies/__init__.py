"""A task's own copy of the folder: making it, and merging what the task changed back into the folder."""
