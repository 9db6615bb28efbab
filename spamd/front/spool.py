"""Holds one message between its arrival and its verdict: in memory if small, else in an unlinked file."""

import os
import tempfile
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Self

_IN_MEMORY = 256 << 10
_CHUNK = 64 << 10


class Spool:
    """A context manager. The file is made in `folder`, or in the system's temporary folder."""

    def __init__(self, folder: Path | None) -> None:
        self.size = 0
        self._folder = folder
        self._held: list[bytes] = []
        self._file: FileIO | None = None

    def write(self, chunk: bytes) -> None:
        """After an OSError, such as a full disk, the spool is only good for closing."""
        self.size += len(chunk)
        self._held.append(chunk)
        if self.size > _IN_MEMORY:
            # Unbuffered, so that a full disk shows here and not in a later flush.
            self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            unwritten = memoryview(b"".join(self._held))
            self._held.clear()
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]

    def chunks(self) -> Iterator[bytes]:
        """The whole message. Each call starts from the first byte."""
        if self._file is None:
            yield b"".join(self._held)
            return
        offset = 0
        while offset < self.size:
            chunk = os.pread(self._file.fileno(), _CHUNK, offset)
            if not chunk:
                raise OSError("the spool file is shorter than the message")
            offset += len(chunk)
            yield chunk

    def close(self) -> None:
        self._held.clear()
        if self._file:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
