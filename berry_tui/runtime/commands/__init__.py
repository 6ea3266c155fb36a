"""What the person can ask of a session, beyond writing to its agent. Nothing else in the runtime imports these."""
