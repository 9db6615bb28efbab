"""The milter protocol's packets, without I/O.

A packet is a 32-bit length, a command byte and its data. The numbers are those of Sendmail's mfdef.h,
which Postfix follows.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from functools import lru_cache

from spamd.wire.peers import ip_address

MAX_PACKET_BYTES = 2 << 20
"""Body packets are at most 64 KiB. A header comes whole, and Postfix cuts it at 100 KiB by default."""

_OLDEST_VERSION, _NEWEST_VERSION = 2, 6
_ADD_HEADERS, _CHANGE_HEADERS, _CHOOSE_MACROS = 0x01, 0x10, 0x100
_MACROS_WITH_MAIL = struct.pack("!I", 2) + b"i {auth_authen}\0"
"""Asked for by name, since a site's milter_mail_macros may leave out the login."""


class MilterError(ValueError):
    """The peer does not speak the protocol. The text never quotes what it sent."""


class Command(IntEnum):
    ABORT = ord("A")
    BODY = ord("B")
    CONNECT = ord("C")
    MACROS = ord("D")
    END_OF_MESSAGE = ord("E")
    HELO = ord("H")
    NEXT_CLIENT = ord("K")
    HEADER = ord("L")
    MAIL = ord("M")
    END_OF_HEADERS = ord("N")
    NEGOTIATE = ord("O")
    QUIT = ord("Q")
    RCPT = ord("R")
    DATA = ord("T")
    UNKNOWN = ord("U")


_COMMANDS = {command.value: command for command in Command}
_LENGTH = struct.Struct("!I")


class Option(IntFlag):
    """The protocol options that spamd asks for, if the mail server offers them.

    DATA is answered although nothing is decided there. Postfix sends its macros in any case, and without
    a reply TCP may hold the header back until it has acknowledged them, which takes 40 ms.
    """

    NO_REPLY_TO_HEADER = 0x80
    SKIP_UNKNOWN = 0x100
    NO_REPLY_TO_CONNECT = 0x1000
    NO_REPLY_TO_HELO = 0x2000
    NO_REPLY_TO_MAIL = 0x4000
    NO_REPLY_TO_END_OF_HEADERS = 0x40000
    NO_REPLY_TO_BODY = 0x80000
    LEADING_SPACE = 0x100000


_NEVER_ANSWERED = {Command.ABORT, Command.MACROS, Command.NEXT_CLIENT, Command.QUIT}
_SILENCED_BY = {
    Command.CONNECT: Option.NO_REPLY_TO_CONNECT,
    Command.HELO: Option.NO_REPLY_TO_HELO,
    Command.MAIL: Option.NO_REPLY_TO_MAIL,
    Command.HEADER: Option.NO_REPLY_TO_HEADER,
    Command.END_OF_HEADERS: Option.NO_REPLY_TO_END_OF_HEADERS,
    Command.BODY: Option.NO_REPLY_TO_BODY,
}


def packet(code: bytes, data: bytes = b"") -> bytes:
    return struct.pack("!I", len(data) + 1) + code + data


CONTINUE = packet(b"c")
TEMPFAIL = packet(b"t")
ACCEPT = packet(b"a")


def smtp_reply(line: str) -> bytes:
    """Refuse with this SMTP reply, which the mail server treats as a format string."""
    return packet(b"y", line.replace("%", "%%").encode("ascii") + b"\0")


class Packets:
    """Cuts a stream into commands and their data."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._needed = 0
        """The size of the packet that the buffer starts with, if that is known."""

    @property
    def is_mid_packet(self) -> bool:
        return bool(self._buffer)

    def feed(self, data: bytes) -> Iterator[tuple[Command, bytes]]:
        self._buffer += data
        if len(self._buffer) < self._needed:
            return
        data, start, self._needed = bytes(self._buffer), 0, 0
        while len(data) - start >= 4:
            [length] = _LENGTH.unpack_from(data, start)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise MilterError(f"a packet's length is not from 1 to {MAX_PACKET_BYTES} bytes")
            if len(data) < (end := start + 4 + length):
                self._needed = end - start
                break
            if not (command := _COMMANDS.get(data[start + 4])):
                raise MilterError("unknown command")
            yield command, data[start + 5 : end]
            start = end
        del self._buffer[:start]


@dataclass(frozen=True, slots=True)
class Terms:
    """What was negotiated for a connection, and the packets whose form depends on it."""

    version: int
    options: Option
    unanswered: frozenset[Command]
    space: bytes
    """The space to put after a header's colon. Without LEADING_SPACE the mail server adds it."""
    may_choose_macros: bool = False

    @classmethod
    def negotiate(cls, offer: bytes) -> "Terms":
        if len(offer) < 12:
            raise MilterError("the negotiation is cut short")
        return cls._agreed_to(*struct.unpack_from("!III", offer))

    @classmethod
    @lru_cache(maxsize=8)
    def _agreed_to(cls, version: int, actions: int, offered: int) -> "Terms":
        if version < _OLDEST_VERSION:
            raise MilterError("protocol version 2 or later is needed; set milter_protocol = 6")
        if not (actions & _ADD_HEADERS and actions & _CHANGE_HEADERS):
            raise MilterError("the mail server does not let filters add and change headers")
        options = Option(offered & sum(Option))
        silenced = {command for command, option in _SILENCED_BY.items() if option in options}
        space = b" " if Option.LEADING_SPACE in options else b""
        unanswered = frozenset(_NEVER_ANSWERED | silenced)
        return cls(min(version, _NEWEST_VERSION), options, unanswered, space, bool(actions & _CHOOSE_MACROS))

    def acceptance(self) -> bytes:
        actions, macros = _ADD_HEADERS | _CHANGE_HEADERS, b""
        if self.may_choose_macros:
            actions, macros = actions | _CHOOSE_MACROS, _MACROS_WITH_MAIL
        return packet(b"O", struct.pack("!III", self.version, actions, self.options) + macros)

    def read_header(self, data: bytes) -> tuple[bytes, bytes]:
        """The name, and all that stood after the colon, folded with CRLF as it was in the message."""
        name, _, value = data.partition(b"\0")
        if not value.endswith(b"\0"):
            raise MilterError("a header lacks its value")
        value = value[:-1].replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        return name, value if self.space else b" " + value

    def insert_on_top(self, name: bytes, value: bytes) -> bytes:
        return self._edit(b"i", 0, name, self.space + value)

    def append_header(self, name: bytes, value: bytes) -> bytes:
        return packet(b"h", name + b"\0" + self.space + value + b"\0")

    def change_header(self, name: bytes, occurrence: int, value: bytes) -> bytes:
        """Occurrences of a name count from 1, whatever their letter case."""
        return self._edit(b"m", occurrence, name, self.space + value)

    def delete_header(self, name: bytes, occurrence: int) -> bytes:
        return self._edit(b"m", occurrence, name, b"")

    @staticmethod
    def _edit(code: bytes, index: int, name: bytes, value: bytes) -> bytes:
        # The mail server adds the CR of each fold itself.
        return packet(code, struct.pack("!I", index) + name + b"\0" + value.replace(b"\r\n", b"\n") + b"\0")


def macro(data: bytes, name: bytes) -> str:
    """A macro's value in a MACROS packet, or nothing. Its name may stand in braces."""
    words = data[1:].split(b"\0")
    for place in range(1, len(words), 2):
        if words[place] and words[place - 1].strip(b"{}") == name:
            return first_string(words[place])
    return ""


def first_string(data: bytes) -> str:
    return data.partition(b"\0")[0][:1000].decode("utf-8", "replace")


def client_address(connect: bytes) -> str:
    """A CONNECT packet holds a host name, a letter for the address family, a port and the address."""
    rest = connect.partition(b"\0")[2]
    return ip_address(first_string(rest[3:])) if rest[:1] in (b"4", b"6") else ""


def is_pickup(connect: bytes) -> bool:
    """Whether this is the client that Postfix makes up for mail from sendmail(1). No socket has port 0."""
    return connect in (b"localhost\0" + b"4\0\0" + b"127.0.0.1\0", b"localhost\0" + b"6\0\0" + b"::1\0")


def address(envelope_line: bytes) -> str:
    """The address of a MAIL or RCPT packet, without its brackets and parameters."""
    return first_string(envelope_line).strip().removeprefix("<").removesuffix(">")
