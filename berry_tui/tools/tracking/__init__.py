"""What steps change in a folder: noticing it, keeping it, showing it and putting it back."""
