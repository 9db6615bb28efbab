"""A message as its reader would see it: decoded, bounded and free of verdict headers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec

MAX_QUOTED_IDS = 20

_QUOTED_ID = re.compile(r"message-id:\s{0,80}(<[^<>\s]{1,500}>)", re.I | re.A)


class Part(msgspec.Struct, frozen=True):
    """One leaf of the MIME tree."""

    content_type: str
    filename: str = ""
    charset: str = ""
    encoding: str = ""
    size: int = 0
    """Roughly, in decoded bytes."""
    text: str = ""
    """What a reader sees. Empty for a part that is not text."""
    hidden: str = ""
    """Text that the HTML keeps out of sight."""
    markup: str = ""
    """The HTML's first tags with their attributes."""
    links: tuple[str, ...] = ()
    """The targets of the HTML's links and images."""
    opening: bytes = b""
    """The first decoded bytes of a part that is not text."""
    anchors: tuple[tuple[str, str], ...] = ()
    """The target of each <a href> that shows text, with that text."""
    is_fallback: bool = False
    """It is in a multipart/alternative, and mail programs show a later alternative instead."""
    message_id: str = ""
    """Of an attached message, as written. Its part has the subject for text, and its own parts follow."""


class File(msgspec.Struct, frozen=True, omit_defaults=True):
    """An attachment, or a file inside one."""

    name: str
    """As it is safe to show. It may be empty."""
    extensions: tuple[str, ...] = ()
    """What it may be saved as. Mail programs differ where a part has several names."""
    kind: str = ""
    """What its content shows it to be. See `files.kinds`."""
    is_disguised: bool = False
    """Its name is made to look like a document's, as `invoice.pdf.js` is."""
    within: tuple[str, ...] = ()
    """The names of the archives around it, the outermost first."""
    attachment: int = 0
    """The same number for an attachment and for all that is inside it."""


class Remark(msgspec.Struct, frozen=True):
    """Something that opening a file showed."""

    about: Literal["macros", "encrypted", "unread archive", "unread document", "buried"]
    """What is `buried` lies past a limit that only mail made to hide something reaches."""
    detail: str


@dataclass(frozen=True, slots=True)
class Mail:
    identity: str
    """32 hex digits, the same before and after delivery."""
    sender: str
    subject: str
    headers: tuple[tuple[str, str], ...]
    """Lower-case names with unfolded, decoded values, in order."""
    parts: tuple[Part, ...]
    defects: tuple[str, ...] = ()
    """Short fixed names for what was malformed or past a limit."""
    former_identity: str = field(default="", compare=False)
    """Its identity in storage format 1, if that was another. Only malformed or forged mail has one."""
    seal: bytes = b""
    """A hash of how the body is to be read, which tells apart messages that share an identity."""
    subject_prefix: str = field(default="", compare=False)
    """What spamd put before the subject of this copy, if its headers are to be believed."""
    fields: Sequence[tuple[bytes, bytes]] = field(default=(), compare=False)
    """All header fields but X-Spam*, in order: lower-case names, and unfolded values that are not decoded."""
    verdict_fields: Sequence[tuple[bytes, bytes]] = field(default=(), compare=False)
    """Likewise the first X-Spam* fields."""
    may_have_files: bool = field(default=False, compare=False)
    """Whether `files.reading` has anything to do. It fills in the next two, and adds documents to `parts`."""
    files: tuple[File, ...] = field(default=(), compare=False)
    remarks: tuple[Remark, ...] = field(default=(), compare=False)

    @property
    def quoted_ids(self) -> tuple[str, ...]:
        """The Message-IDs, with their angle brackets, of attached messages and of headers quoted in the text.

        A bounce names the message that failed in one of these ways. Each call searches the text.
        """
        found = [each for part in self.parts for each in _QUOTED_ID.findall(f"message-id:{part.message_id}")]
        found += _QUOTED_ID.findall("\n".join([part.text for part in self.parts]))
        return tuple(dict.fromkeys(found))[:MAX_QUOTED_IDS]
