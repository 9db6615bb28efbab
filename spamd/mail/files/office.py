"""Office files: today's zip packages of Microsoft and OpenDocument, the older compound files, and RTF."""

import io
import re
import zipfile

import olefile
from striprtf.striprtf import rtf_to_text

from spamd.mail.content import File
from spamd.mail.files.contents import Contents, Member, document
from spamd.mail.files.limits import MAX_TEXT
from spamd.mail.files.markup import XmlReader

_MAX_MARKUP = 2 << 20
"""Of one package's text, and as much again of its links."""
_LINK_PARTS = re.compile(r"(?:word|xl|ppt)/.*\.rels")
_TEXT_PARTS = re.compile(
    r"word/(?:document|header|footer|footnotes)\d*\.xml|xl/sharedStrings\.xml|ppt/slides/\w+\.xml|content\.xml"
    r"|xl/(?:drawings/\w+|worksheets/sheet1)\.xml"
)
_MACRO_PARTS = re.compile(
    r"(?:word|xl|ppt)/(?:vbaProject\w*\.bin|macrosheets/.+)|(?:Basic|Scripts)/.+/.+", re.I
)
_MACRO_TYPE = re.compile(rb"vnd\.ms-office\.vbaProject|vnd\.ms-excel\.(?:intl)?macrosheet")

_TEXT_STREAMS = ("worddocument", "workbook", "book", "powerpoint document", "__substg1.0_1000001f")
# Words in UTF-16 of the Latin, Greek and Cyrillic alphabets, or in a Western code page.
_RUN_OF_TEXT = re.compile(
    rb"((?:[ -~\xa0-\xff\r]\0|[\0-\x7f][\1\4]|[\x86-\xce]\x03){12,})|[ -~\r\xc0-\xfd]{12,}"
)
_HAS_WORDS = re.compile(r"[^\W\d]{3} [^\W\d]{2}|://")
_URL = re.compile(r"https?://[^\s\"'<>{}\\]{1,2000}")
_HYPERLINK = re.compile(r'HYPERLINK\s+"([^"]{1,2000})"')
_RTF_DATA = re.compile(r"[0-9a-fA-F\r\n]{200,}")
_MAX_RTF = 300_000


def read_package(archive: zipfile.ZipFile) -> Contents:
    """It finds nothing in a zip archive that is no Office file."""
    names = archive.namelist()
    if "[Content_Types].xml" not in names and "mimetype" not in names:
        return
    types = archive.open("[Content_Types].xml").read(_MAX_MARKUP) if "[Content_Types].xml" in names else b""
    if _MACRO_TYPE.search(types) or any(map(_MACRO_PARTS.fullmatch, names)):
        yield "macros"
    reader = XmlReader()
    for wanted in _LINK_PARTS, _TEXT_PARTS:
        room = _MAX_MARKUP
        for name in sorted(filter(wanted.fullmatch, names), key=lambda name: (len(name), name)):
            if room > 0:
                reader.read(markup := archive.open(name).read(room))
                room -= len(markup)
    yield reader.part()


def read_ole(file: File, data: bytes) -> Contents:
    """Word, Excel and PowerPoint until 2003, Outlook's .msg, and any encrypted Office file."""
    with olefile.OleFileIO(io.BytesIO(data)) as storage:
        for path in storage.listdir():
            name = path[-1].lower()
            if name == "_vba_project":
                yield "macros"
            elif name == "encryptedpackage":
                yield "encrypted"
            elif name == "\x01ole10native":
                yield _packaged(storage.openstream(path).read())
            elif name == "__substg1.0_37010102":
                yield Member(_names_of_attachment(storage, path[:-1]), storage.openstream(path).read)
            elif name in _TEXT_STREAMS:
                text = _runs_of_text(storage.openstream(path).read(_MAX_MARKUP))
                yield document(text, _URL.findall(text))


def _packaged(stream: bytes) -> Member:
    """A file that was dragged into a document: a label, its path, a temporary path, and its content."""
    label, path, rest = [*stream[6:].split(b"\0", 2), b"", b""][:3]
    content = rest[8 + int.from_bytes(rest[4:8], "little") + 4 :]
    return Member([label.decode("latin-1"), path.decode("latin-1")], io.BytesIO(content).read)


def _names_of_attachment(storage: olefile.OleFileIO, folder: list[str]) -> list[str]:
    """The long and the short one (MS-OXMSG, 2.1.3)."""
    return [
        storage.openstream(path).read().decode(codec, "replace").rstrip("\0")
        for tag in ("3707", "3704")
        for kind, codec in (("001F", "utf-16-le"), ("001E", "cp1252"))
        if storage.exists(path := "/".join([*folder, f"__substg1.0_{tag}{kind}"]))
    ]


def _runs_of_text(stream: bytes) -> str:
    """These formats keep their text as it is, between binary records that need not be understood."""
    runs = (run[0].decode("utf-16-le" if run[1] else "cp1252") for run in _RUN_OF_TEXT.finditer(stream))
    return "\n".join(filter(_HAS_WORDS.search, runs)).replace("\r", "\n")[:MAX_TEXT]


def read_rtf(file: File, data: bytes) -> Contents:
    source = _RTF_DATA.sub("", data.decode("latin-1"))[:_MAX_RTF]
    yield document(rtf_to_text(source, errors="replace"), _HYPERLINK.findall(source))  # type: ignore[no-untyped-call]
