"""What must hold of our own parsers of attachments for any bytes. They run here without a helper process."""

import contextlib
import io
import zipfile

import msgspec

from fuzz.seeds import MESSAGE
from spamd.mail.content import File
from spamd.mail.files.archives import read_compressed, read_message, read_zip
from spamd.mail.files.attachments import cut_out
from spamd.mail.files.contents import Member
from spamd.mail.files.helpers import NotRead
from spamd.mail.files.kinds import START
from spamd.mail.files.markup import read_svg
from spamd.mail.files.names import describe
from spamd.mail.files.office import read_ole, read_rtf
from spamd.mail.files.tnef import read_tnef
from spamd.mail.reader import read_mail
from spamd.wire import clamd
from tests.support.attached import docx, ole, tarred

ATTACHMENT_SEEDS = (
    MESSAGE,
    b"Content-Type: image/png; name*0*=utf-8''a%2Ee; name*1=xe\nContent-Transfer-Encoding: uue\n\n#35J0\n",
    b"\x78\x9f\x3e\x22\1\0\2\x10\x80\1\0\5\0\0\0a.js\0\0\0"
    b"\2\5\x90\6\0\x14\0\0\0\1\0\0\0\x1e\0\7\x37\1\0\0\0\4\0\0\0b.js\0\0",
    b'<svg><a href="http://example.org/"><text>a<tspan y="1">b</tspan></text></a><script>c</script></svg>',
    b"stream: Some.Name FOUND\0",
    b"\nbegin 644 a.js\n#35J0\n`\nend\n",
    rb'{\rtf1 {\field{\*\fldinst HYPERLINK "http://example.org/"}}\u-10179?\'e9 text}',
    docx("some words", "http://example.org/"),
    ole({"\1Ole10Native": b"\0\0\0\0\2\0a.vbs\0"})[:2048],
    tarred({"a.js": b"x"}),
)


def cut_out_files(data: bytes) -> None:
    """Where the chunks are cut makes no difference, and the reader of the text overlooks no attachment."""
    whole, pieces = io.BytesIO(), io.BytesIO()
    found, limits_passed = cut_out([data], whole)
    assert (found, limits_passed) == cut_out([data[n : n + 7] for n in range(0, len(data), 7)], pieces)
    assert whole.getvalue() == pieces.getvalue()
    assert not found or read_mail(data).may_have_files


def file_names(data: bytes) -> None:
    name = describe([data.decode(errors="replace")], data).name
    assert name.isprintable() and len(name) < 256


def tnef(data: bytes) -> None:
    for found in read_tnef(File("winmail.dat"), data):
        assert not isinstance(found, Member) or len(found.read(len(data) + 1)) <= len(data)


def svg(data: bytes) -> None:
    with contextlib.suppress(NotRead):
        list(read_svg(File("a.svg"), data))


def opened_files(data: bytes) -> None:
    """A parser may give up, but what it finds until then can be sent back from a helper.

    libarchive is left out, and so are the zip archives that go to it. Only a helper survives its crashes.
    """
    parsers = [read_compressed, read_ole, read_rtf, read_message]
    with contextlib.suppress(Exception), zipfile.ZipFile(io.BytesIO(data)):
        parsers.append(read_zip)
    for parser in parsers:
        found = []
        with contextlib.suppress(Exception):
            for each in parser(File("a", kind="gz"), data):
                found.append(describe(each.names, each.read(START)) if isinstance(each, Member) else each)
        msgspec.msgpack.encode(found)


def clamd_reply(data: bytes) -> None:
    result = clamd.result_of(data)
    assert result.detail.isprintable()
    assert result.kind != "clean" or b"OK" in bytes(byte for byte in data if 32 <= byte < 127)


CHECKS = (cut_out_files, file_names, tnef, svg, opened_files, clamd_reply)
