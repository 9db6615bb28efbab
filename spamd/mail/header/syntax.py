"""What counts as a header line. Reading and rewriting share these rules, so that they always agree."""

import re

BLOCK = 1 << 16
"""Larger chunks are handled in slices of this size, which bounds every temporary copy."""

LOOKAHEAD = 1000
"""This much of a line is enough to tell what kind of line it is."""

BOM = b"\xef\xbb\xbf"
MBOX_LINE = re.compile(rb">?From (?![ \t]*:)[^\n]{0,990}\n")

# RFC 5322, 4.5 allows white space before the colon. An overlong X-Spam name counts without one.
FIELD_NAME = rb"[!-9;-~]{1,900}+[ \t]{0,90}+:"
VERDICT_NAME = rb"(?i:x-spam)(?:[^:\n]{0,900}+:|[^:\r\n]{901})"

END_OF_FIELDS = re.compile(rb"\n(?![ \t]|%s|%s)" % (FIELD_NAME, VERDICT_NAME))
"""The line end before a blank or malformed line. Postfix starts the body at either."""


def ends_lines_with_cr(start: bytes) -> bool:
    """Whether a message that starts so was saved with the line ends of classic Mac OS."""
    return b"\r" in (text := start.rstrip()) and b"\n" not in text


def is_decided(data: bytes, line_start: int) -> bool:
    """Whether enough of the line has arrived to tell what kind of line it is."""
    return len(data) - line_start >= LOOKAHEAD or data.find(b"\n", line_start) >= 0
