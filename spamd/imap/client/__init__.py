"""Mail on an IMAP server. Nothing here sends a command that changes a mailbox."""
