"""One header block, gathered from a stream with LF line ends, in bounded memory."""

import re
from functools import lru_cache

from spamd.mail.header.scanner import MAX_FIELD, Owner, leading_fields, ordinary_fields
from spamd.mail.header.syntax import LOOKAHEAD, is_decided
from spamd.mail.header.verdicts import is_verdict_header

MAX_HEADER = 128 << 10
_MAX_VERDICT_FIELDS = 32
_FLAG = re.compile(rb"x-spam(?:-flag|-status|)[^\S\n]*+:[^\S\n]*+yes\b")
"""One such field is kept beyond that limit, or a sender could bury the flag that a filter adds below."""
_FIELD_COST = 128
"""What a field takes of MAX_HEADER beyond its own bytes, which bounds their number too."""

_ESSENTIAL = frozenset(
    {b"from", b"to", b"subject", b"date", b"message-id"}
    | {b"content-type", b"content-transfer-encoding", b"content-disposition"}
)
_RESERVED = _ESSENTIAL | (
    {b"cc", b"reply-to", b"sender", b"return-path", b"received", b"references", b"in-reply-to"}
    | {b"authentication-results", b"dkim-signature", b"auto-submitted", b"precedence"}
    | {b"list-id", b"list-unsubscribe"}
)
"""Each has room of its own past MAX_HEADER, so that a flood of other fields cannot hide it."""
_RESERVED_ROOM = 16 << 10
_RESERVED_FIELD_COST = 1 << 10
_SUBJECT_PREFIX = b"x-spamd-subject-prefix"
_MIME = (b"content-type", b"content-transfer-encoding", b"content-disposition")
_OF_PARTS = (*_MIME, b"subject", b"message-id")
_PART_FIELD = re.compile(rb"\n(?=[CcSsMm])(%s)[ \t]*+:([^\n]*)" % b"|".join(_OF_PARTS), re.I)
_LONG_PART_HEADER = 1000


class Header:
    """The stream starts with the line end before the first field. X-Spam* fields are set aside."""

    def __init__(self) -> None:
        self.fields: list[tuple[bytes, bytes]] = []
        """Lower-case names with unfolded values."""
        self.first: dict[bytes, bytes] = {}
        self.above_verdict: int | None = None
        """How many of the fields stand above spamd's verdict."""
        self.subject_prefix = b""
        self.given_identity = ""
        self.verdict_fields: list[tuple[bytes, bytes]] = []
        self.malformed = False
        self.truncated = False
        self.has_cut_sender = False
        """A From field was longer than MAX_FIELD, so it may name someone else too."""
        self.has_cut_mime_field = False
        """Likewise a field that may name a file."""
        self.has_cut_subject = False
        self._room = MAX_HEADER
        self._reserves: dict[bytes, int] = {}
        self._owner: Owner = "message"
        self._held = b""

    def last_mime_fields(self) -> dict[bytes, bytes]:
        last = dict(self.fields)
        return {name: last[name] for name in _MIME if name in last}

    def feed(self, piece: bytes, final: bool) -> bytes | None:
        """Once the block has ended, return what follows it, again starting with a line end."""
        is_first = self._owner == "message" and not (self._held or self.fields or self.verdict_fields)
        if is_first and (ordinary := ordinary_fields(piece)):
            end, self.fields = ordinary
            self.first = dict(reversed(self.fields))
            return piece[end + 1 :]
        data = self._held + piece
        if data.startswith((b"\n ", b"\n\t")):  # There is no field for this line to continue.
            self.malformed = True
            return data
        cut, lines = leading_fields(data, self._owner)
        if not final and not (cut < len(data) and is_decided(data, cut + 1)):
            whole, line_end, last = lines.rpartition(b"\n")
            self._take(whole)
            self._held = line_end + last[: MAX_FIELD + LOOKAHEAD] + data[cut:]
            return None
        self._take(lines)
        self._held = b""
        is_blank = data[cut + 1 : cut + 2] in (b"\n", b"")
        self.malformed = not is_blank and not self._may_end_at(data[cut + 1 : cut + 3])
        return data[cut + 1 :] if is_blank else data[cut:]

    def _may_end_at(self, line_start: bytes) -> bool:
        return False

    def _take(self, unfolded: bytes) -> None:
        is_flood = self.truncated or len(self.verdict_fields) >= _MAX_VERDICT_FIELDS
        lines = self._wanted_lines(unfolded) if is_flood else unfolded.split(b"\n")[1:]
        fields, first = self.fields, self.first
        room = self._room
        for line in lines:
            name, _, value = line.partition(b":")
            name, is_verdict = _name(name)
            if len(value) > MAX_FIELD:
                self.has_cut_sender |= name == b"from"
                self.has_cut_subject |= name == b"subject"
                self.has_cut_mime_field |= name in _MIME
            value = value[:MAX_FIELD].strip()
            if is_verdict:
                self._note_verdict(name, value)
                continue
            room -= len(value) + len(name) + _FIELD_COST
            if room < 0:
                self.truncated = True
                if name not in _RESERVED or not self._take_reserve(name, len(value)):
                    continue
            fields.append((name, value))
            if name not in first:
                first[name] = value
        self._room = room

    def _wanted_lines(self, unfolded: bytes) -> list[bytes]:
        """In a flood of fields, those that can change nothing are passed over with no step in Python."""
        verdicts = [] if self.subject_prefix else [_SUBJECT_PREFIX + rb"[^\S\n]*+:[^\S\n]*+\S"]
        verdicts += [_FLAG.pattern] if len(self.verdict_fields) <= _MAX_VERDICT_FIELDS else []
        if self.truncated:
            names = [name for name in sorted(_RESERVED) if self._reserves.get(name, _RESERVED_ROOM) > 0]
            starts = [rb"(?:%s)[ \t]*+:" % b"|".join(names)] if names else []
        else:
            starts = [rb"(?!x-spam)"]
            verdicts += [] if self.given_identity else [rb"x-spamd-id[^\S\n]*+:[^\S\n]*+\S"]
            verdicts += [rb"x-spamd-verdict[^\S\n]*+:"] if self.above_verdict is None else []
        if verdicts:  # In a group of their own, the start that they share is compared only once.
            starts.insert(0, b"(?:%s)" % b"|".join(verdicts))
        found = re.finditer(rb"\n(?:%s)[^\n]*" % b"|".join(starts), unfolded.lower()) if starts else ()
        return [unfolded[line.start() + 1 : line.end()] for line in found]

    def _take_reserve(self, name: bytes, size: int) -> bool:
        room = self._reserves.get(name, _RESERVED_ROOM)
        self._reserves[name] = room - size - _RESERVED_FIELD_COST
        return room > 0

    def _note_verdict(self, name: bytes, value: bytes) -> None:
        room = _MAX_VERDICT_FIELDS - len(self.verdict_fields)
        if room > 0 or (room == 0 and _FLAG.match(name + b":" + value[:4].lower())):
            self.verdict_fields.append((name, value[:200]))
        if name == b"x-spamd-id":
            self.given_identity = self.given_identity or value.decode("latin-1")
        elif name == _SUBJECT_PREFIX:
            self.subject_prefix = self.subject_prefix or value
        elif name == b"x-spamd-verdict" and self.above_verdict is None and not self.truncated:
            # spamd writes it on top. Below From, Subject and the like it is forged, so no field is dropped.
            self.above_verdict = len(self.fields) if _ESSENTIAL.isdisjoint(self.first) else 0


class PartHeader(Header):
    """Of a MIME part or an attached message. It keeps only the first and last of the fields that matter."""

    def __init__(self, is_message: bool) -> None:
        super().__init__()
        self._owner = "attached message" if is_message else "part"
        self._last: dict[bytes, bytes] = {}

    def last_mime_fields(self) -> dict[bytes, bytes]:
        return self._last

    def _may_end_at(self, line_start: bytes) -> bool:
        """A part need not have a body (RFC 2046, 5.1.1)."""
        return line_start == b"--"

    def _take(self, unfolded: bytes) -> None:
        if len(unfolded) > _LONG_PART_HEADER:
            unfolded = _first_and_last_lines(unfolded)
        for name, value in _PART_FIELD.findall(unfolded):
            if len(value) > MAX_FIELD and name.lower() in _MIME:
                self.has_cut_mime_field = True
            name, value = name.lower(), value[:MAX_FIELD].strip()
            self.first.setdefault(name, value)
            if name in _MIME:
                self._last[name] = value


def _first_and_last_lines(unfolded: bytes) -> bytes:
    """Of each name that matters to a part, however often it is repeated."""
    lower, starts = unfolded.lower(), set()
    for name in _OF_PARTS:
        if (first := lower.find(b"\n%s:" % name)) >= 0:
            starts |= {first, lower.rfind(b"\n%s:" % name)}
        else:  # There may be white space before the colon.
            starts.add(lower.find(b"\n" + name))
    ends = {start: unfolded.find(b"\n", start + 1) for start in sorted(starts - {-1})}
    return b"".join([unfolded[start : end if end > 0 else None] for start, end in ends.items()])


@lru_cache(maxsize=1024)
def _name(written: bytes) -> tuple[bytes, bool]:
    return written.rstrip().lower(), is_verdict_header(written)
