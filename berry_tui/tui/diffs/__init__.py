"""The one way of drawing a diff: in the conversation, on a card, on a surface and in the review."""
