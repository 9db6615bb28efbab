"""Who taught the releases that wrote one/ and two/, and with which settings. This never changes."""

USER, CONTRARIAN = "zoë@example.org", "mallory"
"""The second calls so much ham spam that the last of those lessons are personal only."""
SETTINGS = {"model": {"min_lessons": 20}, "expiry": {"max_age_days": 0}}
IMAP_USER, IMAP_PORT = "ann@example.org", 11_943
"""The port is part of the name under which an account's progress is stored."""
