"""Published surfaces and forms, drawn as lines in one widget each."""
