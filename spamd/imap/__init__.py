"""Mail on IMAP servers: `client` reads it, and `watch` turns users' moves into lessons."""
