"""The record (SQLite or PostgreSQL), and the vector collections that are derived from it."""
