# Runs at delivery. Filing a message teaches nothing: only people do.
require ["fileinto", "mailbox"];

if header :is "X-Spamd-Verdict" "spam" {
  fileinto :create "Junk";
  stop;
}
