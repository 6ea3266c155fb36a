"""Instruments that measure Berry against its peers and its targets. They need Linux."""
