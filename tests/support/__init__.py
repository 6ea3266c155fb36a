"""What tests share: servers, terminals and ways to write routines."""
