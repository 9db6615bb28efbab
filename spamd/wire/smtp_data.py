"""The dot-stuffing of SMTP's DATA (RFC 5321, 4.5.2), on chunks cut anywhere.

Only CRLF ends a line, and only CRLF.CRLF ends the data.
"""

import re
from collections.abc import Iterable, Iterator

_DOT = ord(".")
"""Looked for first: base64 has no dots, and a search for one byte is far faster than for several."""
_SMALLEST_PIECE = 32 << 10
_END = b"\r\n.\r\n"
_STARTS_OF_END = (b"\r\n.\r", b"\r\n.", b"\r\n", b"\r")
# The dot comes first, because a search for a literal is many times faster than one for a class.
_LONE_DOT = re.compile(rb"\.(?=[\r\n])(?<=[\r\n]\.)")


class DataDecoder:
    def __init__(self) -> None:
        self.rest: bytes | None = None
        """None until the data has ended. Then the bytes that followed it."""
        # The line end of the DATA command, which lets the first line be treated like any other.
        self._held, self._borrowed = b"\r\n", 2

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        has_dot = _DOT in data
        end = data.find(_END) if has_dot else -1
        if end >= 0:
            data, self.rest = data[: end + 2], data[end + len(_END) :]
        else:
            self._held = next((start for start in _STARTS_OF_END if data.endswith(start)), b"")
            data = data[: len(data) - len(self._held)]
        if not data:
            return b""
        borrowed, self._borrowed = self._borrowed, 0
        return (data.replace(b"\r\n.", b"\r\n") if has_dot else data)[borrowed:]


def encode_data(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Pieces for the wire, each with whether it is the last, which holds the final dot.

    A piece may be empty: one is yielded for each chunk after the first, so that the caller can pause.
    """
    before, piece = b"\r\n", b""
    for number, chunk in enumerate(chunks):
        if len(piece) >= _SMALLEST_PIECE:
            yield piece, False
            piece = b""
        elif number:
            yield b"", False
        piece += _stuff(before, chunk)
        before = (before + chunk[-3:])[-3:]
    if not before.endswith(b"\r\n"):
        piece += _stuff(before, b"\r\n")
    yield piece + b".\r\n", True


def _stuff(before: bytes, chunk: bytes) -> bytes:
    return _doubled(before + chunk)[len(_doubled(before)) :]


def _doubled(data: bytes) -> bytes:
    if _DOT not in data:
        return data
    # A lone dot next to a bare CR or LF is doubled too: a lax server would end the message there,
    # and obey the rest as commands. Such a server also takes the second dot off again.
    return _LONE_DOT.sub(b"..", data.replace(b"\r\n.", b"\r\n.."))
