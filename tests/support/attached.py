"""Inert files of every format that spamd opens, and messages that carry them."""

import base64
import io
import struct
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path
from zlib import crc32

import zxingcpp
from compressed_rtf import compress
from PIL import Image

from spamd.mail.message import Message
from tests.support.ports import need

PROGRAM = b"MZ\x90\0" + bytes(60) + b"only the signature of a program"
HEADER = b"From: kim@sender.example\nTo: ann@example.net\nSubject: notes\nMessage-ID: <1@sender.example>\n"
TEXT = b"Content-Type: text/plain\n\nThe notes are attached.\n"


def part(name, content=b"inert", fields=None):
    fields = (
        fields
        or f'Content-Type: application/octet-stream\nContent-Disposition: attachment; filename="{name}"'
    )
    return fields.encode() + b"\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(content)


def multipart(*parts, boundary=b"b"):
    body = b"".join(b"--%s\n%s\n" % (boundary, each) for each in parts)
    return b"Content-Type: multipart/mixed; boundary=%s\n\n%s--%s--\n" % (boundary, body, boundary)


def message(*parts):
    return HEADER + multipart(TEXT, *parts)


def carrying(name, content=b"inert"):
    return message(part(name, content))


def scanned(raw):
    """The Mail that a front would judge."""
    with Message() as arriving:
        arriving.feed(raw)
        arriving.read_files()
        return arriving.mail


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def tarred(files, compression="gz"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def by_bsdtar(files, *options):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        command = [need("bsdtar"), "-cf", "archive", *options, *files]
        subprocess.run(command, cwd=folder, env={"LC_ALL": "C.UTF-8"}, check=True)
        return Path(folder, "archive").read_bytes()


def rar(name, content):
    """Version 4, stored."""

    def block(kind, flags, fields):
        rest = struct.pack("<BHH", kind, flags, 7 + len(fields)) + fields
        return struct.pack("<H", crc32(rest) & 0xFFFF) + rest

    sizes = struct.pack("<IIBIIBBHI", *[len(content)] * 2, 2, crc32(content), 0, 20, 0x30, len(name), 0x20)
    return b"Rar!\x1a\x07\0" + block(0x73, 0, bytes(6)) + block(0x74, 0x8000, sizes + name.encode()) + content


def tnef(title=b"", long_name="", content=b"inert", html=b"", rtf=b""):
    def attribute(level, number, value):
        return struct.pack("<BII", level, number, len(value)) + value + struct.pack("<H", sum(value) & 0xFFFF)

    def one_property(tag, value):
        return struct.pack("<IIII", 1, tag, 1, len(value)) + value + bytes(-len(value) % 4)

    attributes = [
        html and attribute(1, 0x69003, one_property(0x10130102, html)),
        rtf and attribute(1, 0x69003, one_property(0x10090102, compress(rtf))),
        attribute(2, 0x69002, bytes(14)),
        attribute(2, 0x18010, title + b"\0"),
        attribute(2, 0x6800F, content),
        attribute(2, 0x69005, one_property(0x3707001F, f"{long_name}\0".encode("utf-16-le"))),
    ]
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(attributes)


def ole(streams):
    """A compound file (MS-CFB) with up to three streams at its top, each padded to eight sectors."""
    none, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, sibling, child, start, size):
        written = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBBIII36xIQ", written, len(written), kind, 1, none, sibling, child, start, size
        )

    table, directory = [0xFFFFFFFD, end], entry("Root Entry", 5, none, 1, end, 0)
    for number, name in enumerate(streams, 1):
        directory += entry(name, 2, number + 1 if number < len(streams) else none, none, len(table), 4096)
        table += [*range(len(table) + 1, len(table) + 8), end]
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    start = header.ljust(512, b"\xff") + struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff")
    return (
        start + directory.ljust(512, b"\0") + b"".join(each.ljust(4096, b"\0") for each in streams.values())
    )


def docx(text, link="", **more):
    runs = "".join(f"<w:r><w:t>{text[start : start + 7]}</w:t></w:r>" for start in range(0, len(text), 7))
    return zipped(
        {
            "[Content_Types].xml": "<Types/>",
            "word/document.xml": f'<w:document xmlns:w="http://schemas.example/w"><w:p>{runs}</w:p></w:document>',
            "word/_rels/document.xml.rels": f'<R><Relationship Target="{link}" TargetMode="External"/></R>',
        }
        | more
    )


def code(link):
    """A QR code with one pixel for each module."""
    return Image.fromarray(zxingcpp.create_barcode(link, zxingcpp.BarcodeFormat.QRCode).to_image())


def picture(image, format="PNG", scale=4):
    image.resize((image.width * scale, image.height * scale), Image.Resampling.NEAREST).save(
        saved := io.BytesIO(), format
    )
    return saved.getvalue()


def pdf(lines, link="", drawn_code=None):
    """One A4 page. The code is drawn as squares, two centimetres wide in all."""
    content = "BT /F 11 Tf 14 TL 50 800 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
    if drawn_code:
        side, size = drawn_code.width, 57 / (drawn_code.width - 8)
        dark = [(x, y) for x in range(side) for y in range(side) if not drawn_code.getpixel((x, y))]
        content += f" {size} 0 0 -{size} 400 120 cm " + " ".join(f"{x} {y} 1 1 re" for x, y in dark) + " f"
    annotation = f"<</Subtype/Link/Rect[0 0 9 9]/A<</S/URI/URI({link})>>>>" if link else ""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Annots[{annotation}]"
        "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
    ]
    text, table = "%PDF-1.4\n", "xref\n0 5\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{text}{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n".encode()
