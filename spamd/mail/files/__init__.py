"""What is attached to a message: which files there are, and what its documents say.

`attachments` cuts the files out of the message, and `reading` hands each to a process of `helpers`. The other
modules parse files, and run in those processes alone. `kinds` and `names` serve both sides.
"""
