"""The `spamd` command: one module for each subcommand or family of them."""
