"""What the parser of a format gives: the files inside, the text, and what is remarkable."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from spamd.mail.content import Part
from spamd.mail.files.limits import MAX_LINKS, MAX_TEXT

_MAX_LINK = 2000


class Member(NamedTuple):
    """A file inside another."""

    names: list[str]
    read: Callable[[int], bytes]
    """Gives the next bytes, up to this many. It works only until the parser goes on."""


Contents = Iterator[Member | Part | Literal["macros", "encrypted"]]


class Buried(Exception):
    """See `Remark`. Its text is the detail."""


class Encrypted(Exception):
    """A member cannot be read without a password."""


def document(text: str, links: Iterable[str] = ()) -> Part:
    """It has no type, name or size, as the attachment's own part has those."""
    targets = [_well_formed(link.strip()[:_MAX_LINK]) for link in dict.fromkeys(links) if "://" in link[:20]]
    return Part("", text=_well_formed(text.strip()[:MAX_TEXT]), links=tuple(targets[:MAX_LINKS]))


def _well_formed(text: str) -> str:
    return text.encode(errors="replace").decode()
