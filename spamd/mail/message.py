"""One message as every front hands it over: read while it arrives, and kept byte for byte."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from spamd.logs import log
from spamd.mail.content import Mail, Remark
from spamd.mail.files.reading import with_files
from spamd.mail.reader import MessageReader
from spamd.mail.spool import Spool


class Message(AbstractContextManager["Message"]):
    """With `is_arriving` it is on its way to delivery, so any header of spamd's that it has is forged.

    A fault in a parser does not hold up the mail. So never teach from `mail`: it may be half a message.
    """

    def __init__(self, spool_folder: Path | None = None, *, is_arriving: bool = False) -> None:
        self._spool_folder = spool_folder
        self._spool = Spool(spool_folder)
        self._reader = MessageReader(is_arriving=is_arriving)
        self._has_reader_failed = False

    @property
    def size(self) -> int:
        return self._spool.size

    @cached_property
    def mail(self) -> Mail:
        """What it says. Ask only after the last chunk."""
        return self._reader.finish()

    def read_files(self) -> None:
        """Add the attachments to `mail`. This waits for helper processes."""
        try:
            self.mail = with_files(self.mail, self.chunks, self._spool_folder)
        except Exception:
            log.exception("reading a message's attachments failed; it is judged without them")
            self.mail = replace(
                self.mail, remarks=(Remark("unread archive", "its attachments were not read"),)
            )

    def feed(self, chunk: bytes) -> None:
        """After an OSError, such as a full disk, the message is only good for closing."""
        self._spool.write(chunk)
        try:
            if not self._has_reader_failed:
                self._reader.feed(chunk)
        except Exception:
            log.exception("reading a message failed; it is scored on what was read")
            self._has_reader_failed = True

    def chunks(self) -> Iterator[bytes]:
        """Its bytes as they came. Each call starts from the first."""
        return self._spool.chunks()

    def close(self) -> None:
        self._spool.close()

    def __exit__(self, *_: object) -> None:
        self.close()
