"""Outlook's winmail.dat, which wraps a message's text and attachments (MS-OXTNEF)."""

import io
from collections.abc import Iterator
from contextlib import suppress

from compressed_rtf import decompress

from spamd.mail.content import File
from spamd.mail.files.contents import Contents, Member, document
from spamd.mail.files.office import read_rtf

# Attributes
_BODY, _ATTACHMENT_DATA, _ATTACHMENT_TITLE = 0x800C, 0x800F, 0x8010
_NEW_ATTACHMENT, _MESSAGE_PROPERTIES, _ATTACHMENT_PROPERTIES = 0x9002, 0x9003, 0x9005
# Properties, and their types
_PLAIN, _RTF, _HTML, _DATA, _SHORT_NAME, _LONG_NAME = 0x1000, 0x1009, 0x1013, 0x3701, 0x3704, 0x3707
_OBJECT, _STRING, _UNICODE, _BINARY, _SEVERAL = 0x0D, 0x1E, 0x1F, 0x102, 0x1000
_FIXED_SIZES = {0x05: 8, 0x06: 8, 0x07: 8, 0x14: 8, 0x40: 8, 0x48: 16}
_MAX_BODY = 192 << 10


def read_tnef(file: File, data: bytes) -> Contents:
    stream = io.BytesIO(data[6:])
    names: list[str] = []
    content = b""
    try:
        while stream.read(
            1
        ):  # Whether it belongs to the message or an attachment, which its number also says.
            attribute = _number(stream) & 0xFFFF
            value = stream.read(_number(stream))
            stream.read(2)  # A checksum
            if attribute == _NEW_ATTACHMENT and (names or content):
                yield Member(names, io.BytesIO(content).read)
                names, content = [], b""
            elif attribute == _ATTACHMENT_TITLE:
                names.append(_text(_STRING, value))
            elif attribute == _ATTACHMENT_DATA:
                content = value
            elif attribute == _BODY:
                yield document(_text(_STRING, value))
            elif attribute == _MESSAGE_PROPERTIES:
                yield from _bodies(file, value)
            elif attribute == _ATTACHMENT_PROPERTIES:
                for tag, kind, held in _properties(value):
                    if tag in (_SHORT_NAME, _LONG_NAME):
                        names.insert(0, _text(kind, held))
                    elif tag == _DATA:
                        content = held[16:] if kind == _OBJECT else held
    except EOFError:  # Outlook too shows what comes before the end of a file that is cut short.
        pass
    if names or content:
        yield Member(names, io.BytesIO(content).read)


def _bodies(file: File, properties: bytes) -> Contents:
    for tag, kind, value in _properties(properties):
        if tag == _PLAIN:
            yield document(_text(kind, value))
        elif tag == _HTML:
            from spamd.mail.budget import Budget
            from spamd.mail.mime.entity import Entity
            from spamd.mail.mime.texts import text_part

            entity = Entity("text/html", "utf-16le" if kind == _UNICODE else "", "", "", b"")
            page = text_part(entity, [value[:_MAX_BODY]], len(value), Budget())
            yield document(page.text, page.links)
        elif tag == _RTF and len(value) < _MAX_BODY:
            with suppress(Exception):  # A fault here must not hide the attachments, which come after it.
                yield from read_rtf(file, decompress(value))


def _properties(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Each value with its tag and type, as far as they are whole."""
    stream = io.BytesIO(data)
    with suppress(EOFError):
        for _ in range(_number(stream)):
            tag, kind = divmod(_number(stream), 1 << 16)
            if tag >= 0x8000:  # A GUID follows, and then a number or a name.
                stream.read(16)
                is_named, number = _number(stream), _number(stream)
                _padded(stream, number if is_named else 0)
            has_length = kind & ~_SEVERAL in (_OBJECT, _STRING, _UNICODE, _BINARY)
            for _ in range(_number(stream) if has_length or kind & _SEVERAL else 1):
                size = _number(stream) if has_length else _FIXED_SIZES.get(kind & ~_SEVERAL, 4)
                yield tag, kind, _padded(stream, size)


def _number(stream: io.BytesIO) -> int:
    return int.from_bytes(_padded(stream, 4), "little")


def _padded(stream: io.BytesIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    stream.read(-size % 4)
    return data


def _text(kind: int, value: bytes) -> str:
    return value.decode("utf-16-le" if kind == _UNICODE else "cp1252", "replace").rstrip("\0")
