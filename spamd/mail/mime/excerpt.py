"""The start and the end of a text of any length."""

import re

MAX_PART_TEXT = 96 << 10
MAX_PAGE_TEXT = 192 << 10
"""For HTML, most of which is markup."""

_LONGEST_BLANK = 128
_TO_SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_TOO_BLANK = b" " * (_LONGEST_BLANK + 1)
_SPACES = re.compile(b" *")


class Excerpt:
    """Three quarters of the room go to the start. Long blank runs are cut, and trailing ones dropped."""

    def __init__(self, room: int) -> None:
        self.size = 0
        self._room = room
        self._kept = b""
        self._blank = b""

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, piece: bytes) -> None:
        piece = self._blank + piece
        text = piece.rstrip()
        self._blank = piece[len(text) : len(text) + _LONGEST_BLANK]
        text = _shorten_blanks(text)
        self.size += len(text)
        self._kept += text
        self.shrink(self._room)

    def shrink(self, room: int) -> None:
        self._room = room = min(room, self._room)
        if len(self._kept) > room:
            self._kept = self._kept[: self._start_size] + self._kept[self._start_size - room :]

    def pieces(self) -> list[bytes]:
        """The whole text, or its start and its end. Both are cut where a UTF-16 or UTF-32 unit begins."""
        if self.size == len(self._kept):
            return [self._kept + self._blank[: self.size % 2] if b"\0" in self._kept else self._kept]
        misalignment = (len(self._kept) - self.size) % 4
        return [self._kept[: self._start_size], self._kept[self._start_size + misalignment :]]

    @property
    def _start_size(self) -> int:
        return self._room // 16 * 12


def _shorten_blanks(text: bytes) -> bytes:
    if len(text) <= _LONGEST_BLANK:
        return text
    spaced = text.translate(_TO_SPACES)
    kept, position = [], 0
    while (start := spaced.find(_TOO_BLANK, position)) >= 0 and (run := _SPACES.match(spaced, start)):
        kept.append(text[position : start + _LONGEST_BLANK])
        position = run.end()
    return b"".join([*kept, text[position:]]) if kept else text
