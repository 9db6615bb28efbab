"""SPF, DKIM, DMARC and ARC. `sender.verify` runs them all. Importing it loads the cryptography library."""
