"""SMTP and LMTP replies and command arguments, without I/O.

Text is UTF-8 with surrogate escapes, so that any bytes go out as they came in.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Self

import msgspec

from spamd.core import Fate

XFORWARD_NAMES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")

_MAX_REPLY_BYTES = 64 << 10
_MAX_COMMAND = 510  # RFC 5321, 4.5.3.1.4
_REPLY_LINE = re.compile(rb"[2-5]\d\d(?:[ -]|\Z)")
_CONTROLS = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_PATH = re.compile(r'(FROM|TO) *:[ \t]*(?:<((?:"(?:\\.|[^"\\])*+"|[^">])*+)>|([^ \t]+))', re.I | re.ASCII)
_SIZE = re.compile(r"(?:\A| )SIZE=(\d+)(?= |\Z)", re.I | re.ASCII)
_ROUTE = re.compile(r"\A@[^:]*:")
_QUEUE_ID = re.compile(r"(?:queued as | id=)([\w-]{1,64})", re.ASCII)


def encode(line: str) -> bytes:
    return line.encode("utf-8", "surrogateescape") + b"\r\n"


class Reply(msgspec.Struct, frozen=True):
    code: int
    text: str
    """Every line with its code, joined by CRLF."""

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(int(text[:3]), text)

    @property
    def accepts(self) -> bool:
        return self.code < 300

    @property
    def fate(self) -> Fate:
        """Of a recipient who gets this reply to the message."""
        return "delivered" if self.accepts else "deferred" if self.code < 500 else "rejected"

    @property
    def queue_id(self) -> str | None:
        """As Postfix and Exim give it when they take a message."""
        found = _QUEUE_ID.search(self.text)
        return found[1] if found else None

    def extensions(self) -> dict[str, list[str]]:
        """The keywords of an answer to EHLO, each with its arguments."""
        offers = (line[4:].upper().split() for line in self.text.split("\r\n")[1:])
        return {words[0]: words[1:] for words in offers if words}


class ReplyParser:
    def __init__(self) -> None:
        self._partial = b""
        self._lines: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[Reply]:
        """The replies that these bytes complete. Raises ValueError for what is not SMTP."""
        *lines, self._partial = (self._partial + data).split(b"\n")
        replies = []
        for ended in lines:
            line = _CONTROLS.sub(b"?", ended.rstrip(b"\r"))
            if not _REPLY_LINE.match(line) or (self._lines and line[:3] != self._lines[0][:3]):
                raise ValueError("its answer is not SMTP")
            self._lines.append(line)
            self._size += len(line)
            if line[3:4] != b"-":
                text = b"\r\n".join(self._lines).decode("utf-8", "surrogateescape")
                replies.append(Reply(int(line[:3]), text))
                self._lines, self._size = [], 0
        if self._size + len(self._partial) > _MAX_REPLY_BYTES:
            raise ValueError("its answer has no end")
        return replies


class MailPath(msgspec.Struct, frozen=True):
    """The argument of MAIL or RCPT. Whether the address is valid is for the next hop to say."""

    path: str
    """From the keyword to the end of the address, as it came."""
    parameters: str
    """The rest, as it came."""
    address: str

    @classmethod
    def parse(cls, keyword: str, argument: str) -> Self | None:
        found = _PATH.match(argument)
        # A lax next hop would take a bare CR for the start of another command.
        if not found or found[1].upper() != keyword or "\r" in argument or "\0" in argument:
            return None
        address = found[3] or found[2]
        if address.startswith("@"):
            address = _ROUTE.sub("", address)
        return cls(found[0], argument[found.end() :], address)

    @property
    def declared_size(self) -> int:
        found = _SIZE.search(self.parameters)
        return int(found[1][:20]) if found else 0


def parse_xforward(argument: str) -> dict[str, str] | None:
    """Values stay in xtext.

    A remote client chooses some of them, so a value that cannot be passed on becomes [UNAVAILABLE].
    Refusing the whole command would lose the queue id too.
    """
    pairs = [word.partition("=") for word in argument.split(" ") if word]
    if not pairs or not all(name.upper() in XFORWARD_NAMES and equals for name, equals, _ in pairs):
        return None
    return {
        name.upper(): value if 0 < len(value) < 490 and value.isprintable() else "[UNAVAILABLE]"
        for name, _, value in pairs
    }


def xforward_value(attributes: Mapping[str, str], name: str) -> str:
    """Decoded from xtext (RFC 3461, 4). Empty if the mail server does not know it, or it is not text."""
    value = re.sub(r"\+([0-9A-Fa-f]{2})", lambda code: chr(int(code[1], 16)), attributes.get(name, ""))
    return value if value.isprintable() and value.upper() not in ("[UNAVAILABLE]", "[TEMPUNAVAIL]") else ""


def xforward_commands(attributes: Mapping[str, str], offered: Iterable[str]) -> Iterator[str]:
    """As few commands as hold the attributes that a server has offered to take."""
    command = "XFORWARD"
    for word in (f" {name}={value}" for name, value in attributes.items() if name in offered):
        if len(command) + len(word) > _MAX_COMMAND and command != "XFORWARD":
            yield command
            command = "XFORWARD"
        command += word
    if command != "XFORWARD":
        yield command
