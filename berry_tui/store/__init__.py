"""The journal and its views, in SQLite."""
