"""What spamd tells users about their own mail: the plain wording, sign-in links and digests."""
