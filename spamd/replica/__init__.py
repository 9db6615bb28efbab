"""What one process holds of the store in memory, and how it keeps up with the store."""
