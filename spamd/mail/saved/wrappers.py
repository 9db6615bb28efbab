"""Taking the original out of the report that SpamAssassin wraps around spam (`report_safe` 1 and 2).

Anyone can write such a wrapper, to have a user's mark teach the harmless mail inside and spare the spam
around it. So one counts only if it has exactly SpamAssassin's two parts, and if it did not reach spamd
from outside the site. Any other message is read whole, as it was scanned.
"""

import re
import weakref
from dataclasses import replace
from ipaddress import ip_address, ip_network

from spamd.mail.blocks import Blocks
from spamd.mail.content import Mail
from spamd.mail.files.reading import with_files
from spamd.mail.header.block import Header
from spamd.mail.header.syntax import BLOCK
from spamd.mail.mime.transfer import decoder_for
from spamd.mail.mime.tree import Entity, Splitter
from spamd.mail.reader import MessageReader
from spamd.mail.spool import Spool

MAX_WRAPPERS = 8

_MARK = b"x-spam-type"
_MARKED_TYPE = re.compile(rb"""x-spam-type\s*=\s*["']?original\b""", re.I)
_BY_SPAMASSASSIN = re.compile(rb"from localhost by \S+\s+with SpamAssassin\b")
_ADDRESS = re.compile(rb"[\[(](?:IPv6:)?([0-9a-f]*[.:][0-9a-f.:]+)[\])]", re.I)
_INSIDE = [
    ip_network(network)
    for network in ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "::1", "fc00::/7")
]


class Unwrapper:
    """Reads a message for learning, and beside it the original, if its first block shows a wrapper."""

    def __init__(self, depth: int = 0) -> None:
        self._depth = depth
        self._whole = MessageReader(learning=True)
        self._spool = Spool(None)
        weakref.finalize(self, self._spool.close)
        self._start: bytes | None = b""
        self._parts: _WrapperParts | None = None

    def feed(self, chunk: bytes) -> None:
        self._whole.feed(chunk)
        self._spool.write(chunk)
        if self._start is not None:
            self._start += chunk
            if len(self._start) >= BLOCK:
                self._look_at_start()
        elif self._parts:
            self._parts.feed(chunk)

    def finish(self) -> Mail:
        self._look_at_start()
        whole = self._whole.finish()
        original = self._parts and self._parts.finish()
        if not original or not original.headers:
            return with_files(whole, self._spool.chunks)
        # Storage format 1 taught the wrapper itself, and such a lesson must still be found to be forgotten.
        return replace(original, former_identity=whole.former_identity or whole.identity)

    def _look_at_start(self) -> None:
        start, self._start = self._start, None
        if start and self._depth < MAX_WRAPPERS and _MARK in start[:BLOCK].lower():
            self._parts = _WrapperParts(Unwrapper(self._depth + 1))
            self._parts.feed(start)


class _WrapperParts:
    """Passes the second part to `original`, as long as the message may be a wrapper."""

    def __init__(self, original: Unwrapper) -> None:
        self._original = original
        self._blocks = Blocks()
        self._splitter: Splitter | None = None
        self._entities = 0
        self._may_be_wrapper = True
        self._is_finished = False

    def feed(self, chunk: bytes) -> None:
        for block in self._blocks.feed(chunk):
            self._advance(block, final=False)

    def finish(self) -> Mail | None:
        if not self._is_finished:
            self._is_finished = True
            self._advance(self._blocks.last(), final=True)
        return self._original.finish() if self._may_be_wrapper else None

    def _advance(self, block: bytes, final: bool) -> None:
        if self._may_be_wrapper and not self._splitter:
            header = Header()
            block = header.feed(block, final) or b""
            root = Entity.of(header)
            self._may_be_wrapper = _second_part_is_marked(root, block) and not _came_from_outside(header)
            self._splitter = Splitter(root, self._open)
        if self._may_be_wrapper and self._splitter:
            self._splitter.feed(block, final)

    def _open(self, entity: Entity) -> "_OriginalPart | None":
        """The entities are the message itself, the report and the original."""
        self._entities += 1
        if self._entities > 3 or (self._entities == 2 and entity.content_type != "text/plain"):
            self._may_be_wrapper = False
        return _OriginalPart(entity, self._original) if self._entities == 3 else None


class _OriginalPart:
    def __init__(self, entity: Entity, original: Unwrapper) -> None:
        self._decoder, self._original = decoder_for(entity.encoding), original

    def feed(self, piece: bytes) -> None:
        self._original.feed(self._decoder.decode(piece))

    def close(self, preamble: bool) -> None:
        self._original.feed(self._decoder.flush())


def _second_part_is_marked(root: Entity, body: bytes) -> bool:
    if root.content_type != "multipart/mixed" or not root.boundary:
        return False
    parts = body.split(b"\n--" + root.boundary + b"\n", 2)
    if len(parts) < 3:
        return False
    header = Header()
    header.feed(b"\n" + parts[2], final=True)
    return bool(_MARKED_TYPE.search(header.first.get(b"content-type", b"")))


def _came_from_outside(header: Header) -> bool:
    """Whether spamd scanned the wrapper itself, and its Received headers do not show it made on the site.

    SpamAssassin starts a wrapper with a Received header of its own. A sender can forge that one, but the
    site's server then records the sender's address above it.
    """
    if header.above_verdict is None:
        return False
    for name, value in header.fields:
        if name == b"received":
            if any(map(_is_outside, _ADDRESS.findall(value))):
                return True
            if _BY_SPAMASSASSIN.match(value):
                return False
    return True


def _is_outside(written: bytes) -> bool:
    try:
        address = ip_address(written.decode())
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return not any(address in network for network in _INSIDE)
