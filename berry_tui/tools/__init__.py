"""Host tools that reach outside the runtime."""
