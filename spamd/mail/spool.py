"""Holds one message between its arrival and its verdict: in memory if small, else in an unlinked file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

_IN_MEMORY = 256 << 10
_CHUNK = 64 << 10


class Spool(AbstractContextManager["Spool"]):
    """The file is made in `folder`, or in the system's temporary folder."""

    def __init__(self, folder: Path | None) -> None:
        self.size = 0
        self._file = SpooledTemporaryFile(_IN_MEMORY, dir=str(folder) if folder else None)  # noqa: SIM115

    def write(self, chunk: bytes) -> None:
        """After an OSError, such as a full disk, the spool is only good for closing."""
        self.size += self._file.write(chunk)
        self._file.flush()  # So that a full disk shows here, before the message is accepted.

    def chunks(self) -> Iterator[bytes]:
        """The whole message. Each call starts from the first byte."""
        for offset in range(0, self.size or 1, _CHUNK):
            self._file.seek(offset)
            yield self._file.read(_CHUNK)

    def close(self) -> None:
        with suppress(OSError):  # Closing repeats a write that failed.
            self._file.close()

    def __exit__(self, *_: object) -> None:
        self.close()
