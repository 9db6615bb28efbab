"""One message's way from a front to its verdicts."""
