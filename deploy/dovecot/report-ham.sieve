# Runs when a user takes a message out of Junk.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

# Deleting spam does not make it ham. Add the names that your users' clients give to such folders.
if environment :matches "imap.mailbox" [
  "Trash", "Trash/*", "Trash.*", "INBOX?Trash", "Deleted Items", "Deleted Messages",
  "INBOX?Deleted Items", "INBOX?Deleted Messages",
  "Junk", "Junk/*", "Junk.*", "Junk E-mail", "Junk Email", "Spam", "INBOX?Junk", "INBOX?Spam"
] {
  stop;
}

if environment :matches "imap.user" "*" {
  pipe :copy "spamd-report" ["ham", "${1}"];
}
