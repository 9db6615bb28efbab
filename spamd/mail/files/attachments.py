"""Cuts every file out of a message, in a pass of its own.

The reader of the text keeps only excerpts, and stops at a budget. Neither may hide a file.
"""

import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO

from spamd.mail.blocks import Blocks
from spamd.mail.budget import Budget
from spamd.mail.content import File
from spamd.mail.files.kinds import CONTAINERS, DOCUMENTS, START
from spamd.mail.files.names import describe
from spamd.mail.header.block import Header
from spamd.mail.header.scanner import MAX_FIELD
from spamd.mail.header.values import decode_value, last_parameter, parameters
from spamd.mail.mime.entity import Entity
from spamd.mail.mime.texts import has_text, is_bare_text
from spamd.mail.mime.transfer import UU_BEGIN, UUENCODINGS, decoder_for, uudecoded
from spamd.mail.mime.tree import MAX_DEPTH, MESSAGE_TYPES, Splitter

MAX_PARTS = 20_000

_MAX_WORK = 2_000_000
"""For decoding names, in the units of `Budget`."""
_EXTENDED_NAME = re.compile(rb"name\*", re.I)
_PROGRAM_TYPES = {
    "application/x-msdownload": ".exe",
    "application/x-msdos-program": ".exe",
    "application/hta": ".hta",
    "application/x-ms-shortcut": ".lnk",
}
"""Mail programs make up a name from the type, if a part has none."""
_PAST_LIMITS = {
    "too-many-parts": f"the message has more than {MAX_PARTS:,} parts",
    "too-deep": f"the message's parts are nested more than {MAX_DEPTH} deep",
    "too-costly": "the message has thousands of false boundaries or file names",
    "long-field": f"a part's type or name is longer than {MAX_FIELD:,} bytes",
}


@dataclass(frozen=True, slots=True)
class Attachment:
    file: File
    names: list[str]
    offset: int
    size: int
    """Where its decoded bytes are in the scratch file. A kind that is never opened has only its start."""


def cut_out(chunks: Iterable[bytes], scratch: IO[bytes]) -> tuple[list[Attachment], list[str]]:
    """The attachments, also those of attached messages, and the limits past which there may be more."""
    cutter, blocks = _Cutter(scratch), Blocks()
    for chunk in chunks:
        for block in blocks.feed(chunk):
            cutter.feed(block, final=False)
    cutter.feed(blocks.last(), final=True)
    return cutter.attachments, [why for defect, why in _PAST_LIMITS.items() if defect in cutter.defects]


class _Cutter:
    def __init__(self, scratch: IO[bytes]) -> None:
        self.attachments: list[Attachment] = []
        self.defects: set[str] = set()
        self._scratch = scratch
        self._budget = Budget(_MAX_WORK)
        self._uuencoded = 0
        self._header = Header()
        self._splitter: Splitter | None = None

    def feed(self, block: bytes, final: bool) -> None:
        if not self._splitter:
            if (body := self._header.feed(block, final)) is None:
                return
            root, block = Entity.as_shown(self._header, self._budget), body
            self._splitter = Splitter(root, self._open, lambda *_: None, MAX_PARTS, self._budget)
        self._splitter.feed(block, final)
        if final:
            self.defects |= self._splitter.defects | ({"too-costly"} if self._budget.fell_short else set())

    def _open(self, entity: Entity) -> "_Content | _FilesInText | None":
        if entity.has_cut_field:
            self.defects.add("long-field")
        names = self._names(entity)
        if entity.content_type in MESSAGE_TYPES:  # Its name is its subject, which may end in ".com".
            names = [f"{name.removesuffix('.eml')}.eml" for name in names or ["message"]]
        elif not names and entity.content_type in _PROGRAM_TYPES:
            names = [_PROGRAM_TYPES[entity.content_type]]
        if names or not has_text(entity):
            return _Content(entity.encoding, names, self._scratch, self.attachments)
        return _FilesInText(self._open_uuencoded) if is_bare_text(entity) else None

    def _open_uuencoded(self, name: bytes) -> "_Content | None":
        self._uuencoded += 1
        if self._uuencoded > MAX_PARTS:
            self.defects.add("too-many-parts")
            return None
        return _Content("uuencode", [name.decode("latin-1")], self._scratch, self.attachments)

    def _names(self, entity: Entity) -> list[str]:
        """Every name that some mail program would take: of either field, first or last, plain or extended."""
        written = []
        for value in entity.naming_fields:
            # The semicolon is for a field that has a name and nothing before it.
            for spelling in dict.fromkeys([value, _EXTENDED_NAME.sub(b"other*", value)]):
                given = parameters(b";" + spelling, self._budget)
                written += [given.get(b"filename"), given.get(b"name")]
            written.append(last_parameter(value, b"name"))
        return [decode_value(name, "", self._budget) for name in dict.fromkeys(written) if name]


class _Content:
    def __init__(self, encoding: str, names: list[str], scratch: IO[bytes], found: list[Attachment]) -> None:
        self._names, self._scratch, self._found = names, scratch, found
        self._decoder = _Uudecoder() if encoding in UUENCODINGS else decoder_for(encoding)
        self._offset, self._start = scratch.tell(), b""
        self._is_wanted = True
        """False once its start shows a kind that is never opened, such as a film."""

    def feed(self, piece: bytes) -> None:
        if self._is_wanted:
            was_known = len(self._start) == START
            self._write(self._decoder.decode(piece))
            if not was_known and len(self._start) == START:
                self._is_wanted = describe(self._names, self._start).kind in CONTAINERS | DOCUMENTS

    def close(self, preamble: bool, if_empty: bool = True) -> None:
        self._write(self._decoder.flush())
        if not preamble and (self._start or if_empty):
            size = self._scratch.tell() - self._offset
            file = describe(self._names, self._start)
            self._found.append(Attachment(file, self._names, self._offset, size))

    def _write(self, data: bytes) -> None:
        self._start += data[: START - len(self._start)]
        self._scratch.write(data)


class _FilesInText:
    """The uuencoded files in plain text. Each runs from its `begin` line to the next, or to the end."""

    def __init__(self, open_file: Callable[[bytes], _Content | None]) -> None:
        self._open_file = open_file
        self._file: _Content | None = None

    def feed(self, piece: bytes) -> None:
        position = 0
        for begin in UU_BEGIN.finditer(piece):
            if self._file:
                self._file.feed(piece[position : begin.start()])
            self.close(preamble=False)
            self._file, position = self._open_file(begin[1]), begin.end()
            if not self._file:
                return
        if self._file:
            self._file.feed(piece[position:])

    def close(self, preamble: bool) -> None:
        if self._file:
            self._file.close(preamble, if_empty=False)


class _Uudecoder:
    _last_line = b""

    def decode(self, piece: bytes) -> bytes:
        lines, _, last = (self._last_line + piece).rpartition(b"\n")
        self._last_line = last[:100]
        decoded = uudecoded(lines, Budget(sys.maxsize))
        return b"" if decoded is lines else decoded

    def flush(self) -> bytes:
        return self.decode(b"\n")
