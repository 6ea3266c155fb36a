"""Real faults: processes that are killed, and disks, clocks and providers that fail."""
