"""The commands, events and views that front ends and the host share."""
