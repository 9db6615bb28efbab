"""A body's leaves, each kept as a bounded excerpt and decoded to text at the end."""

from collections.abc import Callable

from spamd.mail.budget import Budget
from spamd.mail.content import Part
from spamd.mail.header.block import Header
from spamd.mail.header.syntax import BOM
from spamd.mail.header.values import decode_value
from spamd.mail.mime.alternatives import mark_fallbacks
from spamd.mail.mime.entity import Entity
from spamd.mail.mime.excerpt import MAX_PAGE_TEXT, MAX_PART_TEXT, Excerpt
from spamd.mail.mime.texts import has_text, is_bare_text, is_html, is_message, text_part
from spamd.mail.mime.transfer import (
    MAX_REPAIRS,
    UU_BEGIN,
    UUENCODINGS,
    Base64WithFooter,
    decode_whole,
    decoder_for,
    uudecoded,
)
from spamd.mail.mime.tree import MAX_PARTS, MESSAGE_TYPES, Splitter

MAX_TEXT = 256 << 10
MAX_WRAPPINGS = 3
OPENING = 64

_FREE_REPAIRS = 4
_ENCODED_OPENING = 4 * OPENING
_MAX_ATTACHED_SUBJECT = 200
_MAX_MESSAGE_ID = 600
_LEFT_UNSPLIT = ("too-many-parts", "too-deep", "too-costly")


class BodyReader:
    """Fed like a Splitter. Text parts share MAX_TEXT: long ones are cut, so that every part is read."""

    def __init__(self, root: Entity, budget: Budget, max_parts: int = MAX_PARTS, wrappings: int = 0) -> None:
        self._budget, self._wrappings = budget, wrappings
        self._leaves = _Leaves(budget)
        self._splitter = Splitter(root, self._leaves.open, self._leaves.add_message, max_parts, budget)
        self.feed = self._splitter.feed
        self.defects = self._splitter.defects

    @property
    def may_have_files(self) -> bool:
        return self._leaves.has_files or not self.defects.isdisjoint(_LEFT_UNSPLIT)

    def parts(self) -> list[Part]:
        if len(self._leaves.all) == len(self._leaves.texts) == 1:
            return self._read(self._leaves.texts[0])
        # The longest come first, so that a crowd of small ones cannot use up the budget before them.
        texts = sorted(self._leaves.texts, key=lambda leaf: -len(leaf.excerpt))
        read = {leaf: self._read(leaf) for leaf in texts}
        return mark_fallbacks(
            [
                (entity.branches, part)
                for entity, leaf in self._leaves.all
                for part in ([leaf] if isinstance(leaf, Part) else read[leaf])
            ]
        )

    def _read(self, leaf: "_TextPart") -> list[Part]:
        entity, pieces = leaf.entity, leaf.excerpt.pieces()
        if entity.encoding in UUENCODINGS:
            pieces = [uudecoded(piece, self._budget) for piece in pieces]
        if is_message(entity) and self._wrappings < MAX_WRAPPINGS and self._splitter.parts_left:
            return self._encoded_message(entity, b"\n".join(pieces))
        return [text_part(entity, pieces, leaf.excerpt.size, self._budget)]

    def _encoded_message(self, entity: Entity, data: bytes) -> list[Part]:
        """RFC 2046 forbids base64 around a message, yet mail programs send and show it."""
        content_type = "message/global" if entity.content_type == "message/global" else "message/rfc822"
        root = Entity(content_type, "", "", entity.filename, b"")
        inner = BodyReader(root, self._budget, self._splitter.parts_left, self._wrappings + 1)
        inner.feed(b"\n" + data.removeprefix(BOM).replace(b"\r\n", b"\n"), final=True)
        parts = inner.parts()
        self._splitter.parts_left = inner._splitter.parts_left
        return parts


class _Leaves:
    def __init__(self, budget: Budget) -> None:
        self.all: list[tuple[Entity, _TextPart | Part]] = []
        self.texts: list[_TextPart] = []
        self.has_files = False
        self._budget = budget
        self._room_per_part = MAX_PAGE_TEXT
        self._kept = 0

    def open(self, entity: Entity) -> "_TextPart | _BinaryPart":
        if not has_text(entity):
            self.has_files = True
            return _BinaryPart(entity, self.all.append)
        if entity.naming_fields or entity.has_cut_field or entity.content_type in MESSAGE_TYPES:
            self.has_files = True
        return _TextPart(entity, self._add_text, self._budget)

    def add_message(self, entity: Entity, header: Header) -> None:
        subject = decode_value(header.first.get(b"subject", b""), "", self._budget)[:_MAX_ATTACHED_SUBJECT]
        message_id = header.first.get(b"message-id", b"")[:_MAX_MESSAGE_ID].decode("latin-1")
        part = Part(entity.content_type, entity.filename, text=subject, message_id=message_id)
        self.all.append((entity, part))

    def _add_text(self, leaf: "_TextPart") -> None:
        self.all.append((leaf.entity, leaf))
        self.texts.append(leaf)
        self.has_files |= leaf.has_uuencoded_file
        leaf.excerpt.shrink(self._room_per_part)
        self._kept += len(leaf.excerpt)
        while self._kept > MAX_TEXT:
            self._room_per_part = self._room_per_part * 3 // 4
            for text in self.texts:
                text.excerpt.shrink(self._room_per_part)
            self._kept = sum([len(text.excerpt) for text in self.texts])


class _TextPart:
    def __init__(self, entity: Entity, keep: Callable[["_TextPart"], None], budget: Budget) -> None:
        self.entity = entity
        self.excerpt = Excerpt(MAX_PAGE_TEXT if is_html(entity) else MAX_PART_TEXT)
        self.has_uuencoded_file = False
        self._keep: Callable[[_TextPart], None] | None = keep
        self._budget = budget
        self._repairs = repairs = max(min(MAX_REPAIRS, budget.left), _FREE_REPAIRS)
        is_base64 = entity.encoding == "base64"
        self._decoder = Base64WithFooter(repairs) if is_base64 else decoder_for(entity.encoding, repairs)

    def feed(self, piece: bytes) -> None:
        self.excerpt.add(self._decoder.decode(piece))
        if is_bare_text(self.entity) and UU_BEGIN.search(piece):
            self.has_uuencoded_file = True

    def close(self, preamble: bool) -> None:
        if rest := self._decoder.flush():
            self.excerpt.add(rest)
        self._budget.charge(self._repairs - self._decoder.repairs_left)
        keep, self._keep = self._keep, None  # Breaks a reference cycle, so memory is freed at once.
        if keep and not preamble:
            keep(self)


class _BinaryPart:
    """Only its size and first bytes are kept, since the model uses nothing else."""

    def __init__(self, entity: Entity, keep: Callable[[tuple[Entity, Part]], None]) -> None:
        self._entity = entity
        self._keep = keep
        self._start = b""
        self._seen = 0
        self._size = 0

    def feed(self, piece: bytes) -> None:
        self._start += piece[: _ENCODED_OPENING - len(self._start)]
        if length := len(piece.rstrip()):
            self._size = self._seen + length
        self._seen += len(piece)

    def close(self, preamble: bool) -> None:
        entity = self._entity
        size = self._size * 57 // 77 if entity.encoding == "base64" else self._size
        opening = decode_whole(self._start[: self._size], entity.encoding, _FREE_REPAIRS)[:OPENING]
        described = (entity.content_type, entity.filename, entity.charset, entity.encoding, size)
        self._keep((entity, Part(*described, opening=opening)))
