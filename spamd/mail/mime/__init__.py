"""A message's body: its tree of parts, and the text of each."""
