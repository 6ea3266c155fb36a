"""Published UI as data: what may be published, what it shows, and what a press does."""
