"""The bytes of a mail file, whether it was compressed or saved again by an editor, and splitting an mbox."""

import io
import re
import sys
from collections.abc import Iterator
from itertools import chain

import webencodings  # type: ignore[import-untyped]

from spamd.errors import SpamdError
from spamd.mail.header.syntax import BLOCK, BOM, FIELD_NAME, ends_lines_with_cr
from spamd.mail.saved.compression import unpacked_blocks
from spamd.mail.saved.reader import refuse_other_formats
from spamd.mail.saved.signatures import compression

MAX_INFLATION = 1 << 28
"""What one compressed message may unpack to."""

# Apple Mail puts the length above a message, and a property list below it.
_EMLX_LENGTH = re.compile(rb"([0-9]{1,10}) *\n(?=%s)" % FIELD_NAME)
# What copying a message's source leaves above it: white space, and the title that Outlook shows.
_ABOVE_THE_HEADER = re.compile(
    rb"\s*+(?:Microsoft Mail Internet Headers Version [0-9.]+\s++)?(?=From |%s)" % FIELD_NAME, re.I
)
_INDENTED_HEADER = re.compile(rb"[\r\n]*+([ \t]++)[\w-]+: .*\n(?:\1[ \t].*\n)*+\1[\w-]+: ")
# A From line with a time or a date, and then a header. Prose that starts with "From " has neither.
_SEPARATOR = re.compile(
    rb"\nFrom (?=[^\n]{0,300}?(?:\d:\d\d|\d{4})|\S{0,300} ?\r?\n)[^\n]{0,990}\n(?=>?From |%s)" % FIELD_NAME
)
_QUOTED = re.compile(rb"\n>(>{0,100}From )")
_LOOKAHEAD = 2048
_HEADER_END = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"\nContent-Length:[ \t]*([0-9]{1,10})[ \t]*\r?\n", re.I)
_LINE_END = re.compile(rb"\r?\n")
MAX_CONTENT_LENGTH = 64 << 20
"""A message's stated length is checked by reading that far ahead. A greater one is not believed."""


class MailFile:
    """A file, or standard input for None. Every failure to read it is a SpamdError that gives the reason."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._inflated = 0

    def start_message(self) -> None:
        self._inflated = 0

    def blocks(self) -> Iterator[bytes]:
        """The first block is there even for an empty file."""
        blocks = self._unpacked()
        first = next(blocks, b"")
        _, encoding = webencodings.decode(first[:2], webencodings.UTF8)
        if encoding is not webencodings.UTF8:  # A byte order mark declares UTF-16.
            blocks = map(str.encode, webencodings.iter_decode(chain([first], blocks), encoding)[0])
            first = next(blocks, b"")
        if ends_lines_with_cr(first):
            blocks = (block.replace(b"\r", b"\n") for block in chain([first], blocks))
            first = next(blocks)
        first = first.removeprefix(BOM)
        refuse_other_formats(first)
        if _INDENTED_HEADER.match(first):
            raise SpamdError("its header lines are indented; remove the white space in front of them")
        if self._path and self._path.endswith(".emlx") and (emlx := _EMLX_LENGTH.match(first)):
            yield from _cut(chain([first[emlx.end() :]], blocks), int(emlx[1]))
            return
        above = _ABOVE_THE_HEADER.match(first)
        yield first[above.end() :] if above else first
        yield from blocks

    def _unpacked(self) -> Iterator[bytes]:
        try:
            with self._opened() as source:
                if not (method := compression(source.peek())):
                    while len(block := source.read(BLOCK)) == BLOCK:
                        yield block
                    yield block
                    return
                for block in unpacked_blocks(source, method):
                    self._inflated += len(block)
                    if self._inflated > MAX_INFLATION:
                        raise SpamdError(f"a message unpacks to more than {MAX_INFLATION >> 20} MiB")
                    yield block
        except OSError as error:
            raise SpamdError(error.strerror or str(error)) from error

    def _opened(self) -> io.BufferedReader:
        source = open(self._path, "rb", BLOCK) if self._path else sys.stdin.buffer  # noqa: SIM115
        if isinstance(source, io.BufferedReader) and source.seekable():
            return source
        # A second buffer fills before `peek` answers, however slowly a pipe gives its first bytes.
        return io.BufferedReader(source)  # type: ignore[arg-type]


def _cut(blocks: Iterator[bytes], length: int) -> Iterator[bytes]:
    for block in blocks:
        yield block[:length]
        length = max(length - len(block), 0)


class Mbox:
    """`blocks` starts with the first From line. Call `message` for each message until `ended`."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.ended = False
        self._blocks = blocks
        self._data = bytearray()
        self._exhausted = False

    def message(self) -> Iterator[bytes]:
        """One message with its From line, and with one level of quoting undone."""
        data = self._data
        if stated := self._stated_end():
            # Dovecot, which writes X-UID, relies on the length and quotes nothing.
            body_start, end = stated
            self.ended = end == len(data)
            yield self._take(end, is_quoted=data.find(b"\nX-UID: ", 0, body_start) < 0)
            return
        while True:
            separator = _SEPARATOR.search(data)
            if separator or self._exhausted:
                self.ended = not separator
                yield self._take(separator.start() + 1 if separator else len(data))
                return
            if (cut := len(data) - _LOOKAHEAD) > 0:
                line = data.rfind(b"\n", max(cut - 128, 0), cut)
                yield self._take(cut if line < 0 else line)
            self._read()

    def _stated_end(self) -> tuple[int, int] | None:
        """Where the body starts and the message ends, if a Content-Length leads exactly to an end."""
        data = self._data
        while not (blank := _HEADER_END.search(data, 0, BLOCK)) and len(data) < BLOCK and not self._exhausted:
            self._read()
        stated = blank and _CONTENT_LENGTH.search(data, 0, blank.end())
        if not (blank and stated) or int(stated[1]) > MAX_CONTENT_LENGTH:
            return None
        end = blank.end() + int(stated[1])
        while len(data) < end + _LOOKAHEAD and not self._exhausted:
            self._read()
        if line_end := _LINE_END.match(data, end):
            end = line_end.end()
        return (blank.end(), end) if end == len(data) or _SEPARATOR.match(data, end - 1) else None

    def _read(self) -> None:
        block = next(self._blocks, None)
        self._data += block or b""
        self._exhausted = block is None

    def _take(self, size: int, is_quoted: bool = True) -> bytes:
        taken = bytes(self._data[:size])
        del self._data[:size]
        return _QUOTED.sub(rb"\n\1", taken) if is_quoted else taken
