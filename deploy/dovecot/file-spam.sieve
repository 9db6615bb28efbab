# Runs at delivery, on mail that the user's own script has not filed. Filing teaches nothing: only people do.
require ["fileinto", "mailbox", "special-use"];

# Not X-Spamd-Verdict, which spamd also writes in shadow mode, where it must move no mail.
# X-Spam is rspamd's flag. It counts in shadow mode and after a rollback; otherwise spamd removes it.
if header :is ["X-Spam-Flag", "X-Spam"] "YES" {
  fileinto :specialuse "\\Junk" :create "Junk";
}
