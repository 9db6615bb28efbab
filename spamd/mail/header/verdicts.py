"""Taking X-Spam* fields out of a header block of any size, in bounded memory."""

import re
from dataclasses import dataclass

import numpy as np

from spamd.mail.header.syntax import VERDICT_NAME, is_decided

_BLANK_LINE = re.compile(rb"\n\r?\n")
_BLANK_LINE_WITHOUT_CR = re.compile(rb"\n\n")
"""Fixed text is four times quicker to search for."""
_MANY_RUNS = 100
_SHORT_LINE = 900
"""On a line of up to this length, a name that starts with X-Spam and has a colon fits VERDICT_NAME."""
_OURS = rb"(?=(?i:x-spamd-(?!(?:result|bar)[ \t]{0,90}:)))"
"""X-Spamd-Result and X-Spamd-Bar are rspamd's."""


@dataclass(frozen=True, slots=True)
class VerdictNames:
    """Which of the X-Spam* fields are meant."""

    fields: re.Pattern[bytes]
    """One or more of them in a row, each with the line end before it."""

    @classmethod
    def of(cls, only_ours: bool) -> "VerdictNames":
        name = _OURS + VERDICT_NAME if only_ours else VERDICT_NAME
        return cls(re.compile(rb"\n%s[^\n]*+(?:\n(?:[ \t]|%s)[^\n]*+)*+" % (name, name)))

    def has(self, name: bytes) -> bool:
        return bool(self.fields.match(b"\n%s:" % name.lstrip()))


EVERY_VERDICT, OUR_VERDICT = VerdictNames.of(only_ours=False), VerdictNames.of(only_ours=True)


def is_verdict_header(name: bytes | str) -> bool:
    start = name.lstrip()[:6].lower()
    return start == (b"x-spam" if isinstance(start, bytes) else "x-spam")


class VerdictStripper:
    """Works up to the blank line, since Dovecot reads headers even below a malformed line."""

    def __init__(self, names: VerdictNames = EVERY_VERDICT) -> None:
        self._names = names
        self.in_body = False
        self._dropping = False
        # The last byte handled, then the start of a line that may yet turn out to be a verdict.
        self._held = b"\n"

    def feed(self, piece: bytes, final: bool = False) -> bytes:
        if self.in_body:
            return piece
        data = self._held + piece
        if blank := (_BLANK_LINE if b"\r" in data else _BLANK_LINE_WITHOUT_CR).search(data):
            self.in_body = True
            end = blank.start() + 1
            return self._strip(data[:end]) + data[end:]
        last_line = data.rfind(b"\n") + 1
        end = len(data) if final or not last_line or is_decided(data, last_line) else last_line
        self._held = data[end - 1 :]
        return self._strip(data[:end])

    def _strip(self, data: bytes) -> bytes:
        kept, self._dropping = without_verdicts(data, self._names, self._dropping)
        return kept


def without_verdicts(data: bytes, names: VerdictNames, is_dropping: bool) -> tuple[bytes, bool]:
    """What is kept of all but the first byte, and whether the data ends in a field that is dropped."""
    # A made-up name carries on the field that was being dropped. A space at the end would continue any field,
    # so it goes exactly if the last field does.
    pieces = names.fields.split((b"\nX-Spamd-Rest:" if is_dropping else b"") + data + b" ", _MANY_RUNS)
    if len(pieces) > _MANY_RUNS:
        rest = pieces.pop()
        pieces += names.fields.split(_thinned_out(rest) if rest and names is EVERY_VERDICT else rest)
    kept = b"".join(pieces)
    return (kept[1:-1], False) if pieces[-1] else ((kept + b"\n")[1:], True)


def _thinned_out(fields: bytes) -> bytes:
    """Drops most X-Spam* fields all at once, as thousands of matches would be slow.

    `fields` starts with the line end before a field. The last field stays, and so does any with a long line.
    """
    lower = np.frombuffer(fields.lower() + b"\0" * len(b"x-spam"), np.uint8)
    lines = np.flatnonzero(lower == ord("\n"))
    is_named = np.ones(len(fields), bool)
    for offset, letter in enumerate(b"x-spam", 1):
        is_named &= lower[offset : offset + len(fields)] == letter
    has_colon = np.logical_or.reduceat(lower == ord(":"), lines)
    is_dropped = is_named.take(lines) & has_colon & (np.diff(lines, append=len(fields)) <= _SHORT_LINE)
    first = lower[1:].take(lines)
    starts_field = (first != ord(" ")) & (first != ord("\t"))
    is_kept, sizes = ~is_dropped[starts_field], np.diff(lines[starts_field], append=len(fields))
    is_kept[-1] = True
    return bytes(np.frombuffer(fields, np.uint8)[is_kept.repeat(sizes)])
