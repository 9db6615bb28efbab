# Runs when a user puts a message into Junk.
require ["vnd.dovecot.pipe", "copy", "imapsieve", "environment", "variables"];

if environment :matches "imap.user" "*" {
  pipe :copy "spamd-report" ["spam", "${1}"];
}
