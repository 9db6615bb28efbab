"""The text and links of XML: SVG, and the parts of Office files."""

import io
import re
from contextlib import suppress
from xml.parsers import expat

from spamd.mail.content import File, Part
from spamd.mail.files.contents import Contents, Member, document
from spamd.mail.files.helpers import NotRead
from spamd.mail.files.limits import MAX_LINKS, MAX_TEXT
from spamd.mail.mime.transfer import decode_whole

_BLOCKS = {"p", "h", "br", "tab", "s", "line-break", "si", "c", "text", "div", "td", "li"}
"""Elements that stand between words."""
_NOT_SHOWN = {
    "style",
    "metadata",
    "title",
    "desc",
    "delText",
    "v",
    "f",
    "binary-data",
    "posOffset",
    "Fallback",
}
_CODE = {"script", "instrText"}
"""Not shown either, but the addresses in them are links."""
_URL = re.compile(r"https?://[^\s\"'<>]{1,2000}")
_BLANKS = re.compile(r"\s+")
_CHUNK = 1 << 16


def read_svg(file: File, data: bytes) -> Contents:
    reader = XmlReader()
    is_whole = reader.read(data.lstrip())
    yield reader.part()
    yield from reader.pictures
    if not is_whole:
        raise NotRead("it is damaged")


class XmlReader:
    """expat loads no outside entity, and refuses a document whose own entities multiply its size."""

    def __init__(self) -> None:
        self.pictures: list[Member] = []
        """Those that stand in the markup as `data:` addresses."""
        self._texts: list[str] = []
        self._links: list[str] = []
        self._room = MAX_TEXT
        self._open: list[str] = []
        """The elements around this place whose text is not shown."""

    def read(self, data: bytes) -> bool:
        """Whether it was well-formed. What comes before a fault is kept, as a browser shows that too."""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        self._open.clear()
        with suppress(expat.ExpatError, LookupError, ValueError):  # The last two are for encodings.
            for offset in range(0, len(data), _CHUNK):
                if self._room > 0:
                    parser.Parse(data[offset : offset + _CHUNK])
            return True
        return False

    def part(self) -> Part:
        return document("".join(self._texts), self._links)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name in _NOT_SHOWN or name in _CODE:
            self._open.append(name)
        elif name in _BLOCKS or (name == "tspan" and attributes.keys() & {"y", "dy"}):
            self._text(" ")
        for key, value in attributes.items():
            if key.endswith("href") or (key == "Target" and attributes.get("TargetMode") == "External"):
                if value.startswith("data:image/"):
                    content = decode_whole(value.partition(",")[2].encode(), "base64")
                    self.pictures.append(Member(["picture"], io.BytesIO(content).read))
                elif len(self._links) < MAX_LINKS:
                    self._links.append(value)

    def _end(self, name: str) -> None:
        if self._open[-1:] == [name.rpartition(":")[2]]:
            self._open.pop()

    def _text(self, text: str) -> None:
        if self._open:
            self._links += _URL.findall(text) if self._open[-1] in _CODE else []
        elif not text.isspace():
            self._texts.append(text := _BLANKS.sub(" ", text))
            self._room -= len(text)
        elif self._texts and self._texts[-1] != " ":
            self._texts.append(" ")
