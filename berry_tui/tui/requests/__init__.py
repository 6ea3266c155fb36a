"""What needs the person: the card, the inbox, and calling them back."""
