"""Finds the fields of a header block: all at once if it is ordinary, or else as far as they have come."""

import re
from itertools import repeat
from typing import Literal

from spamd.mail.header.syntax import FIELD_NAME, VERDICT_NAME

MAX_FIELD = 8 << 10
LONGEST_ORDINARY = 32 << 10
MOST_ORDINARY_FIELDS = 500

_LINES = re.compile(rb"(?:\n(?!(?i:x-spam))%s[^\n]*+(?:\n[ \t][^\n]*+)*+)*+" % FIELD_NAME)

Owner = Literal["message", "part", "attached message"]
# Each matches up to the line end at which the fields end. The first agrees with syntax.END_OF_FIELDS.
_FIELDS_OF = {
    "message": re.compile(rb"(?:\n(?:%s|[ \t]|%s)[^\n]*+)*+" % (FIELD_NAME, VERDICT_NAME)),
    "part": re.compile(rb"(?:\n(?:(?!--)%s|[ \t])[^\n]*+)*+" % FIELD_NAME),
    # A message that was saved from an mbox may still have its "From " line.
    "attached message": re.compile(rb"(?:\n(?:(?!--)%s|[ \t]|>?From )[^\n]*+)*+" % FIELD_NAME),
}


def leading_fields(data: bytes, owner: Owner) -> tuple[int, bytes]:
    """Where the fields at the start of `data` end, and those fields unfolded, each after a line end."""
    end = found.end() if (found := _FIELDS_OF[owner].match(data)) else 0
    return end, data[:end].replace(b"\n ", b" ").replace(b"\n\t", b" ")


def ordinary_fields(data: bytes) -> tuple[int, list[tuple[bytes, bytes]]] | None:
    """Where the fields end, and their lower-case names with their unfolded values.

    `data` starts with the line end before the first field. The result is None unless the fields
    end at a blank line, are well within every limit, and include no X-Spam* field.
    """
    end = found.end() if (found := _LINES.match(data, 0, LONGEST_ORDINARY)) else 0
    if end == LONGEST_ORDINARY or not data.startswith(b"\n\n", end):
        return None
    lines = data[:end].replace(b"\n ", b" ").replace(b"\n\t", b" ").split(b"\n")[1:]
    if len(lines) > MOST_ORDINARY_FIELDS or (end > MAX_FIELD and max(map(len, lines)) > MAX_FIELD):
        return None
    written = map(bytes.partition, lines, repeat(b":"))
    return end, [(name.rstrip().lower(), value.strip()) for name, _, value in written]
