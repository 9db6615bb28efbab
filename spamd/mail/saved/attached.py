"""The messages that a user forwarded as attachments."""

from collections.abc import Iterable, Iterator

from spamd.mail.blocks import Blocks
from spamd.mail.content import Mail
from spamd.mail.header.block import Header
from spamd.mail.mime.transfer import decoder_for
from spamd.mail.mime.tree import MESSAGE_TYPES, Entity, Splitter
from spamd.mail.saved.reader import LessonReader, NotMail

_MAX_PARTS = 10_000
"""Far more than a report may teach, so that its sender hears of that limit and this one hides nothing."""


def attached_messages(chunks: Iterable[bytes]) -> Iterator[Mail]:
    """Each is read as a lesson. What is attached to an attached message is part of that message."""
    found: list[Mail] = []

    def open_sink(entity: Entity) -> _Attachment | None:
        is_file = entity.filename.lower().endswith(".eml") and not entity.boundary
        return _Attachment(entity, found) if is_file or entity.content_type in MESSAGE_TYPES else None

    header = Header()
    splitter = None
    for data, final in _blocks(chunks):
        if splitter:
            splitter.feed(data, final)
        elif (body := header.feed(data, final)) is not None:
            splitter = Splitter(Entity.of(header), open_sink, max_parts=_MAX_PARTS)
            splitter.feed(body, final)
        yield from found
        found.clear()


def _blocks(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    blocks = Blocks()
    for chunk in chunks:
        yield from ((block, False) for block in blocks.feed(chunk))
    yield blocks.last(), True


class _Attachment:
    def __init__(self, entity: Entity, found: list[Mail]) -> None:
        self._found = found
        self._decoder = decoder_for(entity.encoding)
        self._reader = LessonReader(limit=0)  # Many small attachments could each unpack to any limit.

    def feed(self, piece: bytes) -> None:
        self._reader.feed(self._decoder.decode(piece))

    def close(self, preamble: bool) -> None:
        self._reader.feed(self._decoder.flush())
        try:
            mail = self._reader.finish()
        except NotMail:
            return
        if mail.headers:
            self._found.append(mail)
