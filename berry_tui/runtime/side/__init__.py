"""The runs that go on beside the agent's own: occurrences, shell lines, processes and summaries."""
