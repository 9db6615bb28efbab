"""The MIME tree (RFC 2046), split as it streams by, without recursion.

Invariant: the parts and their bytes are the same wherever the input is cut into pieces. To keep it so:
- At most one of `_header` and `_sink` is set, and the sink gets all bytes up to the next delimiter. A header
  ends by itself at a line that starts with "--". With neither, the bytes follow a closing delimiter or belong
  to an unwanted part, and are dropped.
- Between calls only `_held` waits: the last line end and what follows it, if that may still become a
  delimiter. It is at most LOOKAHEAD bytes, so memory does not grow with the message.
- `_depths` has the delimiters of every open multipart, so an outer one also closes those inside it.
"""

import re
from collections.abc import Callable
from typing import Protocol

from spamd.mail.budget import Budget
from spamd.mail.header.block import Header, PartHeader
from spamd.mail.header.syntax import LOOKAHEAD
from spamd.mail.mime.alternatives import Branches
from spamd.mail.mime.entity import Entity
from spamd.mail.mime.transfer import DECODERS, UUENCODINGS

__all__ = ["MAX_DEPTH", "MAX_PARTS", "MESSAGE_TYPES", "Entity", "Sink", "Splitter"]

MAX_DEPTH = 32
MAX_PARTS = 1000
MESSAGE_TYPES = ("message/rfc822", "message/global")

_PART_COST = 30
_PATTERN_COST = 300
_FALSE_DELIMITERS_PER_PATTERN = 500
_MAX_FALSE_DELIMITERS = 12_000
_DELIMITER = re.compile(rb"\n--([^\n]{1,990}+)(?=\n)")


class Sink(Protocol):
    """Takes the content of one entity, still in its transfer encoding."""

    def feed(self, piece: bytes) -> None: ...

    def close(self, preamble: bool) -> None:
        """`preamble` says that the content turned out to be the text before a first boundary."""


class Splitter:
    """Feed it the body, with LF line ends and starting with the line end before it.

    With `on_message` it goes down into attached messages, and reports their headers there.
    """

    def __init__(
        self,
        root: Entity,
        open_sink: Callable[[Entity], Sink | None],
        on_message: Callable[[Entity, Header], None] | None = None,
        max_parts: int = MAX_PARTS,
        budget: Budget | None = None,
    ) -> None:
        self.defects: set[str] = set()
        self.parts_left = max_parts
        self._open_sink = open_sink
        self._on_message = on_message
        self._multiparts: list[Entity] = []
        self._depths: dict[bytes, int] = {}
        self._depths_at = [self._depths]
        """What `_depths` is for each number of open multiparts."""
        self._budget = budget or Budget()
        self._delimiter = _DELIMITER
        self._false_delimiters = 0
        self._numbers: list[int] = []
        self._branches: Branches = ()
        self._header: Header | None = None
        self._message: Entity | None = None
        self._sink: Sink | None = None
        self._in_preamble = False
        self._at_part_start = True
        self._held = b""
        self._enter(root)

    def feed(self, piece: bytes, final: bool = False) -> None:
        data = self._held + piece + (b"\n" if final else b"")
        while True:
            if self._header:
                if (rest := self._header.feed(data, final)) is None:
                    self._held = b""
                    return
                self._end_header(self._header)
                data = rest
                continue
            delimiter = self._next_delimiter(data) if self._depths else None
            if delimiter:
                end = delimiter.start()
            elif final or (end := data.rfind(b"\n", -LOOKAHEAD)) < 0:
                end = len(data)
            if self._sink and end:
                self._sink.feed(data[1 if self._at_part_start else 0 : end])
                self._at_part_start = False
            if not delimiter:
                break
            self._pass_delimiter(delimiter[1].rstrip())
            data = data[delimiter.end() :]
        self._held = data[end:]
        if final:
            if self._multiparts:
                self.defects.add("unclosed-multipart")
            self._close_sink(preamble=False)

    def _next_delimiter(self, data: bytes) -> re.Match[bytes] | None:
        """Once too many other lines have started with "--", the last of them is returned."""
        position = 0
        while found := self._delimiter.search(data, position):
            if found[1].rstrip() in self._depths:
                return found
            position = found.end()
            self._false_delimiters += 1
            if self._false_delimiters >= _MAX_FALSE_DELIMITERS:
                return found
            if self._false_delimiters % _FALSE_DELIMITERS_PER_PATTERN == 0:
                self._compile_delimiter()
        return None

    def _compile_delimiter(self) -> None:
        """A pattern for just the open boundaries passes over other lines with no step in Python."""
        if self._budget.allows(_PATTERN_COST + 8 * sum(map(len, self._depths))):
            exact = b"|".join(map(re.escape, self._depths))
            self._delimiter = re.compile(rb"\n--((?:%s)[^\S\n]{0,700}+)(?=\n)" % exact)

    def _pass_delimiter(self, line: bytes) -> None:
        if (depth := self._depths.get(line)) is None:
            self._close_sink(preamble=False)
            self._read_rest_as_text("too-costly")
            return
        parent = self._multiparts[depth]
        closing = line not in (parent.boundary, parent.other_boundary)
        innermost = depth == len(self._multiparts) - 1
        self._close_sink(preamble=self._in_preamble and innermost and not closing)
        if not innermost:
            self.defects.add("unclosed-multipart")
        if closing or not innermost:
            self._set_open_multiparts(self._multiparts[: depth if closing else depth + 1])
        if not closing:
            self._branches = parent.branches
            if parent.content_type == "multipart/alternative":
                self._branches += ((self._numbers[depth], -self.parts_left),)
            self._start_header(None)

    def _set_open_multiparts(self, multiparts: list[Entity]) -> None:
        self._multiparts = multiparts
        self._depths = self._depths_at[len(multiparts)]
        self._delimiter = _DELIMITER

    def _open_multipart(self, entity: Entity) -> None:
        depth = len(self._multiparts)
        # With two boundaries neither closes it, since for some mail programs the text goes on.
        delimiters = (entity.other_boundary or entity.boundary + b"--", entity.boundary)
        self._depths_at[depth + 1 :] = [self._depths | dict.fromkeys(delimiters, depth)]
        self._numbers[depth:] = [self.parts_left]
        self._set_open_multiparts([*self._multiparts, entity])

    def _start_header(self, message: Entity | None) -> None:
        if self.parts_left > 0:
            self.parts_left -= 1
            self._budget.charge(_PART_COST)
            self._header, self._message = PartHeader(is_message=message is not None), message
        else:
            self._read_rest_as_text("too-many-parts")

    def _read_rest_as_text(self, defect: str) -> None:
        self.defects.add(defect)
        self._set_open_multiparts([])
        self._open(Entity("text/plain", "", "", "", b""))

    def _end_header(self, header: Header) -> None:
        self._header = None
        if header.malformed:
            self.defects.add("malformed-part-header")
        if self._message and self._on_message:
            self._on_message(self._message, header)
        in_digest = not self._message and self._multiparts[-1].content_type == "multipart/digest"
        self._enter(Entity.as_shown(header, self._budget, "message/rfc822" if in_digest else "text/plain"))

    def _enter(self, entity: Entity) -> None:
        entity.branches = self._branches
        is_encoded = entity.encoding in DECODERS or entity.encoding in UUENCODINGS
        if self._on_message and entity.content_type in MESSAGE_TYPES and not is_encoded:
            self._start_header(entity)
            return
        self._open(entity)
        if entity.boundary and len(self._multiparts) < MAX_DEPTH:
            self._open_multipart(entity)
            self._in_preamble = True
        elif entity.content_type.startswith("multipart/"):
            self.defects.add("too-deep" if entity.boundary else "no-boundary")

    def _open(self, entity: Entity) -> None:
        self._sink, self._at_part_start = self._open_sink(entity), True

    def _close_sink(self, preamble: bool) -> None:
        if self._sink:
            self._sink.close(preamble)
        self._sink, self._in_preamble = None, False
