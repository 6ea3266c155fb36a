"""What needs the person: the card, and calling them back."""
