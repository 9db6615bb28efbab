"""The record of the mail that was scanned, and searching it."""
