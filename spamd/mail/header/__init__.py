"""A message's header: finding its fields, decoding their values, and removing forged verdicts."""
