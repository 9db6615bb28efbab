"""What must hold of the parsers of files and settings for any bytes: a result, or an error of our own."""

import bz2
import contextlib
import gzip
import hashlib
import lzma
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fuzz.seeds import MESSAGE
from spamd.cli.tables.columns import infer_kind, to_rows
from spamd.cli.tables.rows import read_table
from spamd.config.loading import Source
from spamd.config.schema import UserSettings
from spamd.config.users import Users
from spamd.core import Label, Lesson
from spamd.errors import SpamdError
from spamd.mail.saved.reader import LessonReader, NotMail, read_lesson
from spamd.mailboxes.folders import Stored, messages
from spamd.mailboxes.purposes import purpose_of
from spamd.store import codec
from spamd.store.backup import check_backup, read_backup
from spamd.store.sqlite import ScratchStore
from spamd.store.urls import parse_url

_LESSON = codec.encode_lesson(
    Lesson("0" * 32, "ann", Label.SPAM, 1.5, 1, np.arange(5, dtype=np.uint32), 16, np.ones(8, np.int32))
)
FILE_SEEDS = (
    MESSAGE * 2,
    gzip.compress(MESSAGE, mtime=0),
    bz2.compress(MESSAGE),
    lzma.compress(MESSAGE),
    b"Content-Type: multipart/mixed; boundary=w\n\n--w\n\nreport\n--w\n"
    b"Content-Type: message/rfc822; x-spam-type=original\n\n" + MESSAGE + b"\n--w--\n",
    b"From - Mon Jan 5 10:00:00 2026\nX-Mozilla-Status: 0009\nX-Gmail-Labels: Spam,&BCE-\n" + MESSAGE,
    MESSAGE.decode().encode("utf-16"),
    b"17\nSubject: a\n\nbody\n<plist/>",
    b'[smtp]\nlisten = "[::1]:25"\n[policy]\nthreshold = 0.5\n[access]\nnetworks = ["::1/128"]\n',
    b"redis+sentinel://ann:p%40ss@[::1]:26379,b:1/name/0?password=a",
    b"unix:///run/redis.sock?db=1",
    b'# aliases\npostmaster: ann\n"b c"+x@example.org = postmaster\n',
    b'label;size;"the note"\nyes;1,5;"a ""b"""\nno;2.000,1;\nno;3e2%;c\n',
    bytes(100),
    _LESSON,
    len(_LESSON).to_bytes(4, "little") + _LESSON,
)


@contextlib.contextmanager
def _saved(data: bytes, name: str = "file") -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(SpamdError):
        (path := Path(folder, name)).write_bytes(data)
        yield path


def mail_file(data: bytes) -> None:
    with _saved(data, "file.emlx") as path:
        for found in messages([str(path)]):
            if isinstance(found, Stored):
                found.read(learning=True)


def taught_message(data: bytes) -> None:
    """Where the bytes are cut makes no difference."""
    limit = 1 << 20
    reader = LessonReader(limit)
    reader.feed(data[: len(data) // 2])
    reader.feed(data[len(data) // 2 :])
    with contextlib.suppress(NotMail):
        assert reader.finish() == read_lesson(data, limit)


def folder_name(data: bytes) -> None:
    purpose_of(data.decode("utf-8", "surrogateescape"))


def settings(data: bytes) -> None:
    with _saved(data) as path:
        Source(path).load()


def store_url(data: bytes) -> None:
    with contextlib.suppress(SpamdError):
        parse_url(data.decode("utf-8", "surrogateescape"))


def aliases(data: bytes) -> None:
    Users(frozenset({"example.org"}), {}).resolve(data.decode("utf-8", "surrogateescape")).encode()
    with _saved(data) as path:
        users = Users.load(UserSettings(aliases_file=path))
        assert users.aliases.keys().isdisjoint(users.aliases.values())


def lesson(data: bytes) -> None:
    with contextlib.suppress(SpamdError):
        codec.decode_lesson(data)


def backup(data: bytes) -> None:
    """As it is, and as the content of a file whose checksum is right. One that is refused changes nothing."""
    framed = b"spamd backup, format 1\n" + data + bytes(4)
    for content in (data, framed + hashlib.sha256(framed).digest()):
        store, restored = ScratchStore(), 0
        with _saved(content) as path:
            store.replace(read_backup(path), overwrite=False)
            restored = check_backup(path)
        assert sum(store.census().lessons) <= restored


def table(data: bytes) -> None:
    with _saved(data) as path:
        found = read_table(str(path), ["label"], None)
        to_rows(found, {name: infer_kind(found, name) for name in found.columns}, None)


CHECKS = (mail_file, taught_message, folder_name, settings, store_url, aliases, lesson, backup, table)
