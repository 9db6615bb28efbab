"""Taking X-Spam* fields out of a header block of any size, in bounded memory."""

import re
from dataclasses import dataclass

from spamd.kernels import kernel
from spamd.mail.header.syntax import VERDICT_NAME, is_decided

_BLANK_LINE = re.compile(rb"\n\r?\n")
_OURS = rb"(?=(?i:x-spamd-(?!(?:result|bar)[ \t]{0,90}:)))"
"""X-Spamd-Result and X-Spamd-Bar are rspamd's."""


@dataclass(frozen=True, slots=True)
class VerdictNames:
    """Which of the X-Spam* fields are meant."""

    only_ours: bool
    field_start: re.Pattern[bytes]
    """From the line end before such a field to its colon."""
    run_end: re.Pattern[bytes]
    """The line end after the last of several such fields in a row."""

    @classmethod
    def of(cls, only_ours: bool) -> "VerdictNames":
        name = _OURS + VERDICT_NAME if only_ours else VERDICT_NAME
        return cls(only_ours, re.compile(rb"\n" + name), re.compile(rb"\n(?![ \t]|%s)" % name))

    def has(self, name: bytes) -> bool:
        return bool(self.field_start.match(b"\n%s:" % name.lstrip()))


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
        if blank := _BLANK_LINE.search(data):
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


@kernel
def without_verdicts(data: bytes, names: VerdictNames, is_dropping: bool) -> tuple[bytes, bool]:
    """What is kept of all but the first byte, and whether the data ends in a field that is dropped."""
    kept = []
    position = 0
    while True:
        if is_dropping:
            end = names.run_end.search(data, position)
            if not end or end.end() == len(data):
                break
            position, is_dropping = end.start(), False
        verdict = names.field_start.search(data, position)
        kept.append(data[position + 1 : verdict.start() + 1 if verdict else None])
        if not verdict:
            break
        position, is_dropping = verdict.end(), True
    return b"".join(kept), is_dropping
