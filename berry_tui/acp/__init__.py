"""The front end for editors, which speaks the Agent Client Protocol."""
