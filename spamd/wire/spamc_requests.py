"""The protocol of SpamAssassin's client, without I/O.

A request is a line `VERB SPAMC/1.5`, header lines, a blank line and a message. A reply has the same
shape, and its status is a code from sysexits.h. One connection carries one request.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

MAX_HEAD_BYTES = 16 << 10
PONG = b"SPAMD/1.5 0 PONG\r\n"

_VERBS = {"CHECK", "HEADERS", "PING", "PROCESS", "REPORT", "REPORT_IFSPAM", "SKIP", "SYMBOLS", "TELL"}
_REQUEST_LINE = re.compile(rb"([A-Za-z_]{1,20}) +SPAMC/(\d{1,3})\.(\d{1,3})\s*")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LONGEST_LIST = 1_000
_LISTED_USER = re.compile(r'(?:"(?:\\.|[^"\\])*+"|[^,\s])++')
_INFLATED_CHUNK = 64 << 10


class Status(IntEnum):
    EX_DATAERR = 65
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79


class SpamcError(ValueError):
    """A request is refused. The text is ours alone and never quotes the request."""


class TooLarge(SpamcError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"the message is larger than {limit} bytes")


@dataclass(frozen=True, slots=True)
class SpamcRequest:
    verb: str
    version: tuple[int, int]
    user: str = ""
    length: int | None = None
    """Without it, the message ends where the client closes its side."""
    is_compressed: bool = False
    message_class: str = ""
    sets_local: bool = False
    removes_local: bool = False

    @property
    def recipients(self) -> tuple[str, ...]:
        """The user, or the several that Exim lists with a comma and a space."""
        if ", " in self.user and len(self.user) <= _LONGEST_LIST:
            return listed_users(self.user)
        return (self.user,) if self.user else ()


def listed_users(text: str) -> tuple[str, ...]:
    return tuple(_LISTED_USER.findall(text))


class RequestHead:
    """Collects the lines before the message."""

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, data: bytes) -> tuple[SpamcRequest, bytes] | None:
        """The request and the start of its message, once the head is whole. No data means the end."""
        searched = max(0, len(self._buffer) - 2)
        self._buffer = buffer = self._buffer + data
        first_line, is_whole, _ = buffer[:MAX_HEAD_BYTES].partition(b"\n")
        if is_whole:
            verb, version = _request_line(first_line)
            # Before version 1.5 no blank line followed these two.
            if verb in ("PING", "SKIP"):
                return SpamcRequest(verb, version), b""
            if end := _BLANK_LINE.search(buffer, searched, MAX_HEAD_BYTES):
                return _request(verb, version, buffer[: end.start()].split(b"\n")[1:]), buffer[end.end() :]
        if len(buffer) >= MAX_HEAD_BYTES:
            raise SpamcError(f"the request's head is longer than {MAX_HEAD_BYTES} bytes")
        if not data:
            raise SpamcError("the request ends before its blank line")
        return None


def _request_line(line: bytes) -> tuple[str, tuple[int, int]]:
    match = _REQUEST_LINE.fullmatch(line)
    if not match:
        raise SpamcError("expected a first line such as CHECK SPAMC/1.5")
    verb = match[1].decode().upper()
    if verb not in _VERBS:
        raise SpamcError("unknown verb")
    return verb, (int(match[2]), int(match[3]))


def _request(verb: str, version: tuple[int, int], lines: list[bytes]) -> SpamcRequest:
    fields = {}
    for line in lines:
        name, colon, value = line.decode("utf-8", "replace").partition(":")
        if not colon:
            raise SpamcError("a header line has no colon")
        fields[name.strip().lower()] = value.strip()
    length, compression = fields.get("content-length"), fields.get("compress", "").lower()
    if length is not None and not re.fullmatch(r"[0-9]{1,18}", length):
        raise SpamcError("Content-length is not a number")
    if compression not in ("", "zlib"):
        raise SpamcError("the only compression is zlib")
    return SpamcRequest(
        verb,
        version,
        user=fields.get("user", ""),
        length=None if length is None else int(length),
        is_compressed=bool(compression),
        message_class=fields.get("message-class", "").lower(),
        sets_local="local" in fields.get("set", "").lower(),
        removes_local="local" in fields.get("remove", "").lower(),
    )


class RequestBody:
    """Turns what follows the head into the message, which never grows past the limit."""

    def __init__(self, request: SpamcRequest, limit: int) -> None:
        if (request.length or 0) > limit:
            raise TooLarge(limit)
        self._length, self._limit = request.length, limit
        self._inflater = zlib.decompressobj() if request.is_compressed else None
        self._received = self._produced = 0

    @property
    def is_whole(self) -> bool:
        return self._inflater.eof if self._inflater else self._received == self._length

    def feed(self, data: bytes) -> Iterator[bytes]:
        if self._length is not None:
            data = data[: self._length - self._received]
        self._received += len(data)
        for chunk in self._inflate(data):
            self._produced += len(chunk)
            if max(self._produced, self._received) > self._limit:
                raise TooLarge(self._limit)
            yield chunk
        if self._received == self._length:
            self.end()

    def end(self) -> None:
        """No more will come."""
        if not self.is_whole and (self._inflater or self._length is not None):
            raise SpamcError("the message is cut short")

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        if not self._inflater:
            yield data
            return
        while not self._inflater.eof:
            try:
                chunk = self._inflater.decompress(data, _INFLATED_CHUNK)
            except zlib.error:
                raise SpamcError("the message is not valid zlib data") from None
            yield chunk
            data = self._inflater.unconsumed_tail
            if not data and len(chunk) < _INFLATED_CHUNK:
                return


def failure(status: Status, reason: str) -> bytes:
    """The status line alone: after a blank line, spamc would take a failed TELL for a success."""
    return f"SPAMD/1.5 {status.value} {status.name} {reason}\r\n".encode()


def success(*fields: str) -> bytes:
    return "".join(f"{line}\r\n" for line in ("SPAMD/1.1 0 EX_OK", *fields, "")).encode()


def scored(request: SpamcRequest, is_spam: bool, score: float, required: float, length: int) -> bytes:
    """The head of the reply to a scan. `length` is that of the body to follow."""
    # Exim wants this line first, and spamc misreads any other form of number.
    verdict = f"Spam: {is_spam} ; {score:.1f} / {required:.1f}"
    # Reports gained their length in version 1.3. Exim speaks 1.2, and would take the line for the report.
    if request.verb == "CHECK" or (request.version < (1, 3) and request.verb not in ("PROCESS", "HEADERS")):
        return success(verdict)
    return success(verdict, f"Content-length: {length}")
