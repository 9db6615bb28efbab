"""Settings: what they are (`schema`), and how they are read (`loading`)."""
