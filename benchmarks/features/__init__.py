"""Each feature at a size and at ten times that size, through the interface that people use."""
