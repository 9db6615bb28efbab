"""`spamd report`, and its page."""
