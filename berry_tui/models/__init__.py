"""Connections to models, and the catalog that picks among them."""
