"""Protocol framing, without I/O."""
