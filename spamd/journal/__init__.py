"""The record of what became of each message, in SQLite or PostgreSQL."""
