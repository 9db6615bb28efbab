"""Messages as people hand them in to be learned: compressed, forwarded or wrapped in a report."""
