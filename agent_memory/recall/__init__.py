"""Ranking memories for a query, and packing them into a context."""
