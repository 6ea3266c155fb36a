"""What a call does in each kind of routine."""
