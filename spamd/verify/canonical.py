"""A message's raw header and body in the forms that signatures cover (RFC 6376, 3.4)."""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from spamd.kernels import kernel

MAX_HEADER = 256 << 10
_BYTES_BETWEEN_PAUSES = 128 << 10

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD_END = re.compile(rb"\n(?![ \t])")
_SPACES = re.compile(rb"  +")


class BodyHash(NamedTuple):
    digest: bytes
    length: int


class SignedMessage:
    """Holds the header, and reads the body anew for each form that is asked for. Lines may end in LF."""

    def __init__(self, chunks: Callable[[], Iterable[bytes]]) -> None:
        self._chunks = chunks
        self._hashes: dict[bool, BodyHash] = {}
        header, _ = _split(iter(chunks()))
        self.is_header_too_large = len(header) > MAX_HEADER
        self.fields: dict[bytes, list[bytes]] = {}
        """By lower-case name, top first: each whole field, with LF at its folds and no final line end."""
        if not self.is_header_too_large:
            for field in _FIELD_END.split(header.replace(b"\r\n", b"\n")):
                if colon := field.find(b":") + 1:
                    self.fields.setdefault(field[: colon - 1].rstrip(b" \t").lower(), []).append(field)

    def fields_named(self, names: Iterable[bytes]) -> list[bytes]:
        """Each mention of a name takes the next such field from the bottom, if there is one (5.4.2)."""
        taken: dict[bytes, int] = {}
        found = []
        for name in names:
            count = taken[name] = taken.get(name, 0) + 1
            if count <= len(fields := self.fields.get(name, ())):
                found.append(fields[-count])
        return found

    async def body_hash(self, is_relaxed: bool) -> BodyHash:
        if is_relaxed not in self._hashes:
            hasher, since_pause = BodyHasher(is_relaxed), 0
            for chunk in _split(iter(self._chunks()))[1]:
                hasher.feed(chunk)
                if (since_pause := since_pause + len(chunk)) >= _BYTES_BETWEEN_PAUSES:
                    since_pause = 0
                    await asyncio.sleep(0)
            self._hashes[is_relaxed] = hasher.finish()
        return self._hashes[is_relaxed]


def canonical_field(field: bytes, is_relaxed: bool) -> bytes:
    if not is_relaxed:
        return field.replace(b"\n", b"\r\n")
    name, _, value = field.partition(b":")
    words = _SPACES.sub(b" ", value.replace(b"\n", b"").replace(b"\t", b" "))
    return name.rstrip(b" \t").lower() + b":" + words.strip(b" ")


@kernel
def canonical_lines(data: bytes, is_relaxed: bool) -> tuple[bytes, int]:
    """A piece of a body up to its last text, and how many line ends follow that."""
    data = data.replace(b"\r\n", b"\n")
    if is_relaxed:
        data = _SPACES.sub(b" ", data.replace(b"\t", b" ")).replace(b" \n", b"\n").removesuffix(b" ")
    text = data.rstrip(b"\n")
    return text.replace(b"\n", b"\r\n"), len(data) - len(text)


class BodyHasher:
    """Empty lines at the end do not count, so it keeps the hash as it stood after the last text."""

    def __init__(self, is_relaxed: bool) -> None:
        self._is_relaxed = is_relaxed
        self._hash, self._length = hashlib.sha256(), 0
        self._hash_of_text, self._length_of_text = self._hash.copy(), 0
        self._undecided = b""

    def feed(self, chunk: bytes) -> None:
        data = self._undecided + chunk
        # A line end may follow in the next chunk.
        decided = data.removesuffix(b"\r")
        has_space = self._is_relaxed and decided.endswith((b" ", b"\t"))
        self._undecided = b" " * has_space + data[len(decided) :]
        text, line_ends = canonical_lines(decided, self._is_relaxed)
        if text:
            self._add(text)
            self._hash_of_text, self._length_of_text = self._hash.copy(), self._length
        self._add(b"\r\n" * line_ends)

    def finish(self) -> BodyHash:
        self.feed(b"\r\n")
        ending = b"\r\n" if self._length_of_text or not self._is_relaxed else b""
        self._hash_of_text.update(ending)
        return BodyHash(self._hash_of_text.digest(), self._length_of_text + len(ending))

    def _add(self, data: bytes) -> None:
        self._hash.update(data)
        self._length += len(data)


def _split(chunks: Iterator[bytes]) -> tuple[bytes, Iterable[bytes]]:
    """The header, or more than MAX_HEADER bytes of it, and the body's chunks."""
    data = b"\n"
    for chunk in chunks:
        data += chunk
        if blank := _BLANK_LINE.search(data, max(0, len(data) - len(chunk) - 2)):
            return data[1 : blank.start() + 1], chain([data[blank.end() :]], chunks)
        if len(data) > MAX_HEADER + 1:
            break
    return data[1:], ()
