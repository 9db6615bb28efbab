"""The one reader for every way of teaching and forgetting: it finds the message that a lesson is about.

It unpacks compressed bytes, takes the original out of SpamAssassin's wrapper, and refuses what is not mail.
Scanning does none of this, or a sender could choose what is scored, or avoid a verdict.
"""

import re
from tempfile import SpooledTemporaryFile

from spamd.errors import SpamdError
from spamd.mail.content import Mail
from spamd.mail.header.syntax import BLOCK
from spamd.mail.saved.compression import unpacked_blocks
from spamd.mail.saved.signatures import SERVER_FORMATS, compression, other_format
from spamd.mail.saved.wrappers import Unwrapper

MAX_UNPACKED = 1 << 28

MAIL_FIELD = re.compile(
    rb"^(?:from|to|subject|date|received|message-id|return-path|content-type|mime-version)[ \t]*:",
    re.I | re.M,
)
_TOP_BYTES = 512
_NOT_IN_TEXT = re.compile(rb"[\0-\x08\x10-\x19]")
_STARTS_AS_A_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:From |[\w-]{2,80}[ \t]*:)")


class NotMail(SpamdError):
    """The bytes are no message, so nothing may be learned from them. Trying again will not help."""


class UnpacksTooLarge(NotMail):
    """A compressed message is past the size limit."""


def refuse_other_formats(start: bytes) -> None:
    """Raises NotMail if the first bytes are those of a known kind of file."""
    kind = "a tar archive" if start[257:263] in (b"ustar\0", b"ustar ") and 0 in start[:257] else ""
    if kind := kind or other_format(start):
        is_the_servers = kind in SERVER_FORMATS
        advice = (
            "read the mailbox over IMAP" if is_the_servers else "save the message's source as an .eml file"
        )
        raise NotMail(f"not a mail message: it is {kind}; {advice}")


def _refuse_what_is_not_mail(start: bytes) -> None:
    refuse_other_formats(start)
    if not start.strip():
        raise NotMail("not a mail message: it is empty")
    top = start[:_TOP_BYTES]
    if _NOT_IN_TEXT.search(top) and not (_STARTS_AS_A_HEADER.match(top) and MAIL_FIELD.search(start)):
        raise NotMail("not a mail message: it is binary data; if a server wrote it, read it over IMAP")


def read_lesson(raw: bytes, limit: int = MAX_UNPACKED) -> Mail:
    reader = LessonReader(limit)
    reader.feed(raw)
    return reader.finish()


class LessonReader:
    """`feed` never raises for what the bytes are, so a front can read its request to the end.

    `finish` raises NotMail. It also does all the unpacking, up to `limit` bytes, so call it in a thread.
    """

    def __init__(self, limit: int = MAX_UNPACKED) -> None:
        self.size = 0
        """The bytes fed so far."""
        self._limit = limit
        self._start = bytearray()
        self._packed: SpooledTemporaryFile[bytes] | None = None
        self._message: Unwrapper | None = None

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if (room := BLOCK - len(self._start)) > 0:
            self._start += chunk[:room]
            if len(chunk) < room:
                return
            self._begin()
            chunk = chunk[room:]
        self._pass_on(chunk)

    def finish(self) -> Mail:
        if not self._message and not self._packed:
            self._begin()
        if self._packed and not self._packed.closed:
            self._unpack(self._packed)
        _refuse_what_is_not_mail(bytes(self._start))
        assert self._message, "only compressed bytes start without one, and they are refused as such"
        return self._message.finish()

    def _begin(self) -> None:
        start = bytes(self._start)
        if compression(start):
            self._packed = SpooledTemporaryFile(4 * BLOCK)  # noqa: SIM115
        else:
            self._message = Unwrapper()
        self._pass_on(start)

    def _pass_on(self, chunk: bytes) -> None:
        if self._packed:
            self._packed.write(chunk)
        elif self._message:
            self._message.feed(chunk)

    def _unpack(self, packed: SpooledTemporaryFile[bytes]) -> None:
        message, start, size = Unwrapper(), b"", 0
        with packed:
            packed.seek(0)
            try:
                for block in unpacked_blocks(packed, compression(bytes(self._start))):
                    start, size = start or block, size + len(block)
                    if size > self._limit:
                        break
                    message.feed(block)
            except SpamdError as error:
                raise NotMail(str(error)) from error
        if size > self._limit:
            raise UnpacksTooLarge(f"the message unpacks to more than the limit of {self._limit} bytes")
        self._message, self._start = message, bytearray(start)
