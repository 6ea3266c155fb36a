"""The wire formats. Each is a function that writes a request and a class that reads the response."""
