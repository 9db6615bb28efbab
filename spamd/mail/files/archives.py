"""The files in archives, in compressed files and in attached messages. Nothing is written to disk."""

import io
import re
import stat
import tarfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace
from typing import IO, Any

from spamd.errors import SpamdError
from spamd.mail.content import File
from spamd.mail.files.contents import Buried, Contents, Encrypted, Member
from spamd.mail.files.helpers import NotRead
from spamd.mail.files.kinds import COMPRESSIONS, START, kind_of
from spamd.mail.files.office import read_package
from spamd.mail.saved.compression import unpacked_blocks

_ABOUT_A_PASSWORD = re.compile("encrypt|passphrase", re.I)
_GZIP_NAME = re.compile(rb"\x1f\x8b\x08[\x08-\x0b\x18-\x1b].{6}([^\0]{1,1000})\0", re.S)
_ZIP_ENCRYPTED = 1
_UTF8_FLAG = re.compile(rb"(PK(?:\x01\x02.{5}|\x03\x04.{3})).", re.S)
"""It ends with the byte that holds this flag, in the directory or before a file (APPNOTE 4.4.4)."""


def read_zip(file: File, data: bytes) -> Contents:
    """By the directory at its end, as Windows does. Without one, by the header before each file."""
    try:
        archive = _open_zip(data)
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        is_misnamed = kind_of(data) not in ("zip", "")
        yield from [Member([], io.BytesIO(data).read)] if is_misnamed else read_archive(file, data)
        return
    # The rarest extensions come first, so that thousands of like files cannot use up the time before one.
    counts = Counter(map(_extension, archive.infolist()))
    for entry in sorted(archive.infolist(), key=lambda entry: counts[_extension(entry)]):
        if not entry.is_dir():
            yield Member([entry.filename, *_unicode_path(entry)], _ZipEntry(archive, entry).read)
    yield from read_package(archive)


def _open_zip(data: bytes) -> zipfile.ZipFile:
    """A name that falsely claims to be UTF-8 must not hide the others, so then no such claim is believed."""
    try:
        return zipfile.ZipFile(io.BytesIO(data))
    except UnicodeDecodeError:
        return zipfile.ZipFile(io.BytesIO(_UTF8_FLAG.sub(lambda found: found[1] + b"\0", data)))


def _extension(entry: zipfile.ZipInfo) -> str:
    return entry.filename.rpartition(".")[2] if "." in entry.filename else ""


def _unicode_path(entry: zipfile.ZipInfo) -> Iterator[str]:
    """A second name, which some programs prefer (APPNOTE 4.6.9)."""
    extra = entry.extra
    while len(extra) > 4:
        end = 4 + int.from_bytes(extra[2:4], "little")
        if extra.startswith(b"up"):
            yield extra[9:end].decode(errors="replace")
        extra = extra[end:]


class _ZipEntry:
    def __init__(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> None:
        self._archive, self._entry = archive, entry
        self._content: IO[bytes] | None = None

    def read(self, size: int) -> bytes:
        if self._entry.flag_bits & _ZIP_ENCRYPTED:
            raise Encrypted
        try:
            self._content = self._content or self._archive.open(self._entry)
        except NotImplementedError:
            raise NotRead("it is compressed in an unknown way") from None
        return self._content.read(size)


def read_archive(file: File, data: bytes) -> Contents:
    """Whatever libarchive knows."""
    import archi  # Only here, since `helper_main` ends a process that has loaded it.

    # archi keeps no reference to the bytes that it reads, so it must get the very object that we hold.
    source = SimpleNamespace(read=lambda: data)
    with _noticing_passwords():
        for entry in archi.Archive(source):
            if not stat.S_ISDIR(entry.mode):
                yield Member([entry.filename], partial(_read_entry, entry))


def _read_entry(entry: Any, size: int) -> bytes:
    data = bytearray()
    with _noticing_passwords():
        while len(data) < size and (piece := entry.read(min(size - len(data), 1 << 20))):
            data += piece
    return bytes(data)


@contextmanager
def _noticing_passwords() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _ABOUT_A_PASSWORD.search(str(error)):
            raise Encrypted from error
        raise


def read_compressed(file: File, data: bytes) -> Contents:
    """The content is named like the file less its last extension, or as a gzip header says."""
    content = io.BufferedReader(_Unpacking(data, COMPRESSIONS[file.kind]), START)
    if kind_of(content.peek()) == "tar":  # As a stream, so that a huge file cannot hide those after it.
        with tarfile.open(fileobj=content, mode="r|", bufsize=START, errors="replace") as archive:
            for entry in archive:
                if entry.isfile() and (member := archive.extractfile(entry)):
                    yield Member([entry.name], member.read)
        return
    names = [file.name.rpartition(".")[0] or file.name]
    if declared := _GZIP_NAME.match(data):
        names.insert(0, declared[1].decode("latin-1"))
    yield Member(names, content.read)


class _Unpacking(io.RawIOBase):
    def __init__(self, data: bytes, method: str) -> None:
        self._blocks, self._block = unpacked_blocks(io.BytesIO(data), method), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._block.readinto(buffer)):
            with suppress(SpamdError):  # Programs unpack what comes before the damage.
                self._block = io.BytesIO(next(self._blocks, b""))
            size = self._block.readinto(buffer)
        return size


def read_message(file: File, data: bytes) -> Contents:
    """A message that is attached in base64, or lies in an archive."""
    from spamd.mail.files.attachments import cut_out

    scratch = io.BytesIO()
    attachments, limits_passed = cut_out([data], scratch)
    for each in attachments:
        content = io.BytesIO(scratch.getbuffer()[each.offset : each.offset + each.size])
        yield Member(each.names, content.read)
    if limits_passed:
        raise Buried(limits_passed[0])
