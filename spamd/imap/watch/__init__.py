"""Watches IMAP accounts, and turns their users' moves into lessons.

`watcher` takes its share of the accounts, and has `polling` look at each in a thread. There `roles`
says what each folder is for, `survey` reads what has changed since the `bookmark`, and `moves` decides
which changes were a user's doing.
"""
