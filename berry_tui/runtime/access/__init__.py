"""What a session may do: modes, rules, grants and trust."""
