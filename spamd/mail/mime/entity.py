"""What a header block says about the content below it (RFC 2045)."""

import re
import sys
from dataclasses import dataclass

from spamd.mail.budget import Budget
from spamd.mail.header.block import Header
from spamd.mail.header.values import decode_value, last_parameter, parameters
from spamd.mail.mime.alternatives import Branches
from spamd.mail.mime.transfer import DECODERS

MAX_FILENAME = 200

_MAX_BOUNDARY = 250
_MEDIA_TYPE = re.compile(rb"""["']?([\w.+-]{1,40})\s*/\s*([\w.+-]{1,80})""")
_TOKEN = re.compile(rb"[\w.:-]{1,40}")
_MOST_TELLING = ("multipart/", "message/", "text/html", "text/", "")


@dataclass(slots=True)
class Entity:
    content_type: str
    charset: str
    encoding: str
    filename: str
    boundary: bytes
    other_boundary: bytes = b""
    """Of a header that gives two."""
    joins_lines: bool = False
    """A space at the end of a line marks a break within a word (RFC 3676, 4.2)."""
    is_ambiguous: bool = False
    """Its header has one of the MIME fields twice."""
    branches: Branches = ()
    naming_fields: tuple[bytes, ...] = ()
    """The values of its MIME fields that may give a file name."""
    has_cut_field: bool = False

    @classmethod
    def of(cls, header: Header) -> "Entity":
        """By the first field of each name. A message's identity depends on this."""
        return cls._of_fields(header.first, "text/plain", Budget(sys.maxsize))

    @classmethod
    def as_shown(cls, header: Header, budget: Budget, default_type: str = "text/plain") -> "Entity":
        """Of two fields with one name, some mail programs take the last. We take whichever shows more."""
        entity = cls._of_fields(header.first, default_type, budget)
        last = header.last_mime_fields()
        values = list(last.values())
        if not last.items() <= header.first.items():
            values = [header.first[name] for name in last] + values
            other = cls._of_fields(last, default_type, budget)
            encoding = entity.encoding if entity.encoding in DECODERS else other.encoding
            entity = min(entity, other, key=_rank)
            entity.encoding, entity.is_ambiguous = encoding, True
        entity.naming_fields = tuple([value for value in values if b"name" in value.lower()])
        entity.has_cut_field = header.has_cut_mime_field
        if entity.boundary:
            boundary = last_parameter(last[b"content-type"], b"boundary")
            if boundary != entity.boundary and len(boundary) <= _MAX_BOUNDARY:
                entity.other_boundary = boundary
        return entity

    @classmethod
    def _of_fields(cls, fields: dict[bytes, bytes], default_type: str, budget: Budget) -> "Entity":
        if not fields:
            return cls(default_type, "", "", "", b"")
        declared = fields.get(b"content-type", b"")
        media_type = _MEDIA_TYPE.match(declared)
        given = parameters(declared, budget)
        disposition = fields.get(b"content-disposition")
        name = (disposition and parameters(disposition, budget).get(b"filename")) or given.get(b"name")
        filename = decode_value(name, "", budget) if name else ""
        if len(filename) > MAX_FILENAME:
            filename = filename[: MAX_FILENAME // 2] + filename[-MAX_FILENAME // 2 :]
        content_type = b"/".join(media_type.groups()).lower().decode() if media_type else default_type
        boundary = given.get(b"boundary", b"").rstrip() if content_type.startswith("multipart/") else b""
        return cls(
            content_type,
            _token(given.get(b"charset")),
            _token(fields.get(b"content-transfer-encoding")),
            filename,
            boundary if len(boundary) <= _MAX_BOUNDARY else b"",
            joins_lines=given.get(b"delsp", b"").lower() == b"yes"
            and _token(given.get(b"format")) == "flowed",
        )


def _rank(entity: Entity) -> int:
    if entity.content_type.startswith("multipart/") and not entity.boundary:
        return len(_MOST_TELLING)
    return next(rank for rank, start in enumerate(_MOST_TELLING) if entity.content_type.startswith(start))


def _token(value: bytes | None) -> str:
    token = value and _TOKEN.search(value)
    return token[0].lower().decode() if token else ""
