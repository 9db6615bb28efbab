"""A message's bytes in the one form that the parsers take, however they arrived."""

from collections.abc import Iterator

from spamd.mail.header.syntax import BLOCK, BOM, MBOX_LINE, ends_lines_with_cr


class Blocks:
    """Bounded blocks with LF line ends, without a byte order mark or an mbox line.

    The first block starts with a line end and the last ends with one, so every line stands between two.
    """

    def __init__(self) -> None:
        self._waiting = bytearray()
        self._at_start = True
        self._cr_ends_lines = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        position = 0
        while position < len(chunk):
            room = BLOCK - len(self._waiting)
            self._waiting += chunk[position : position + room]
            position += room
            if len(self._waiting) == BLOCK:
                yield self._take()

    def last(self) -> bytes:
        self._waiting += b"\n"
        return self._take()

    def _take(self) -> bytes:
        data = bytes(self._waiting)
        if self._cr_ends_lines or (self._at_start and ends_lines_with_cr(data)):
            self._cr_ends_lines, data = True, data.replace(b"\r", b"\n")
        self._waiting = bytearray(b"\r" if data.endswith(b"\r") else b"")
        if b"\r" in data:
            data = to_lf(data.rstrip(b"\r"))
        if not self._at_start:
            return data
        self._at_start = False
        data = data.removeprefix(BOM)
        mbox_line = MBOX_LINE.match(data)
        return b"\n" + data[mbox_line.end() if mbox_line else 0 :]


def to_lf(data: bytes) -> bytes:
    """Several CRs count as one, as a file that was converted twice has them."""
    # Two searches for one byte are several times faster than one for two.
    if (usual := data.replace(b"\r", b"")).replace(b"\n", b"\r\n") == data:
        return usual
    while b"\r\r" in data:
        data = data.replace(b"\r\r", b"\r")
    return data.replace(b"\r\n", b"\n")
