"""Bytes to text: MIME, HTML, charsets, identity, header editing and mailboxes."""
