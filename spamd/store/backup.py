"""Backup files. One holds the ledger and the records worth keeping. The counts are the ledger's sum.

Layout: a line with the format; each lesson, and then each record, after its length in four bytes; four zero
bytes; and the SHA-256 of all that. A record starts with an R, which no lesson does.
"""

import hashlib
import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec

from spamd.config.paths import require_path
from spamd.core import Lesson
from spamd.errors import SettingsError, SpamdError
from spamd.store import codec
from spamd.store.interface import (
    BACKED_UP_KINDS,
    HISTORY,
    LISTS,
    PAGE,
    RECORD_PAGE,
    WITHDRAWN,
    HistoryLost,
    Record,
    Store,
)

_FIRST_LINE = re.compile(rb"spamd backup, format (\d{1,6})\n")
_LARGEST_LESSON = 1 << 24
_RECORD = b"R"
_OF_THE_LESSONS = (HISTORY, WITHDRAWN)
_decode_record = msgspec.msgpack.Decoder(tuple[str, Record]).decode


def _is_backup(path: Path) -> bool:
    with open(path, "rb") as file:
        return bool(_FIRST_LINE.fullmatch(file.readline(64)))


def write_backup(store: Store, path: Path) -> int:
    """Save the ledger as it was at one moment. The file appears whole or not at all.

    It has the store's format, so the version that wrote the store can restore it.
    """
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_backup(path))):
        raise SettingsError(f"{path} exists and is not a spamd backup; choose another name")
    format, census, lessons, digest = store.format(), store.census(), 0, hashlib.sha256()
    if not sum(census.lessons) and path.exists() and _holds_lessons(path):
        raise SpamdError(
            f"{store.name} holds no lessons, so {path} is left as it is; is that the right store?"
        )
    try:
        with _whole_or_not_at_all(path) as file:

            def write(data: bytes) -> None:
                digest.update(data)
                file.write(data)

            write(b"spamd backup, format %d\n" % format)
            for lesson in store.ledger_at(census.position):
                data = codec.encode_lesson(lesson)
                write(len(data).to_bytes(4, "little") + data)
                lessons += 1
            for kind, record in _records_of(store):
                data = _RECORD + msgspec.msgpack.encode((kind, record))
                write(len(data).to_bytes(4, "little") + data)
            write(bytes(4))
            file.write(digest.digest())
            if store.format() != format:
                raise HistoryLost
    except OSError as error:
        raise SpamdError(f"{path}: cannot write it: {error.strerror}") from error
    return lessons


@contextmanager
def _whole_or_not_at_all(path: Path) -> Iterator[BinaryIO]:
    """The file is opened as it is made, so nobody can put a link in its way."""
    descriptor, partial = tempfile.mkstemp(prefix=".spamd-backup-", dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _holds_lessons(path: Path) -> bool:
    with open(path, "rb") as file:
        file.readline(64)
        return any(file.read(4)) and file.read(1) != _RECORD


def _records_of(store: Store) -> Iterator[tuple[str, Record]]:
    for kind in BACKED_UP_KINDS:
        listed = store.records(kind)
        while keys := [record.key for record in itertools.islice(listed, 2 * PAGE)]:
            yield from ((kind, record) for record in store.fetch(kind, keys) if record)


def check_backup(path: Path) -> int:
    """Read the whole file, and return its number of lessons. Do this before a store is touched."""
    require_path(path)
    if not path.is_file():
        raise SettingsError(f"{path} is not a regular file")
    return sum(not data.startswith(_RECORD) for data in _entries(path))


def read_backup(path: Path) -> Iterator[Lesson]:
    """If the file is damaged this raises before it ends, so `Store.replace` changes nothing."""
    return (codec.decode_lesson(data) for data in _entries(path) if not data.startswith(_RECORD))


@dataclass(frozen=True, slots=True)
class RestoredLists:
    kept: int
    """The store's entries that the backup lacks, or has in an older form."""
    added: int
    """The backup's entries that the store lacked."""


def restore_backup(store: Store, path: Path, overwrite: bool) -> RestoredLists:
    """The lessons change in one step, and then the records, which is safe to repeat.

    The history belongs to the lessons, and is replaced with them. Lists and the memory of outgoing mail
    do not, so the backup's are added to the store's, and of two records with one key the newer stays.
    """
    store.replace(read_backup(path), overwrite)
    unmatched = {kind: {each.key: each.time for each in store.records(kind)} for kind in BACKED_UP_KINDS}
    saved = (_record_in(data, path) for data in _entries(path) if data.startswith(_RECORD))
    added = 0
    for kind, pairs in itertools.groupby(saved, lambda pair: pair[0]):
        times = unmatched.get(kind, {})
        due = (each for _, each in pairs if kind in _OF_THE_LESSONS or each.time >= times.get(each.key, 0))
        while records := list(itertools.islice(due, RECORD_PAGE)):
            store.put(kind, records)
            new = [record for record in records if times.pop(record.key, None) is None]
            added += len(new) if kind == LISTS else 0
    for kind in _OF_THE_LESSONS:
        store.delete(kind, unmatched[kind])
    return RestoredLists(len(unmatched[LISTS]), added)


def _record_in(data: bytes, path: Path) -> tuple[str, Record]:
    try:
        return _decode_record(data[1:])
    except (msgspec.DecodeError, ValueError) as error:
        raise SpamdError(f"{path} holds a damaged record; its lessons were restored") from error


def _entries(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        first = _FIRST_LINE.fullmatch(file.readline(64))
        if not first:
            raise SpamdError(f"{path} is not a spamd backup, or is still compressed; nothing was changed")
        codec.check_format(int(first[1]), str(path))
        digest = hashlib.sha256(first[0])
        while 0 < (size := int.from_bytes(file.read(4), "little")) <= _LARGEST_LESSON:
            data = file.read(size)
            digest.update(size.to_bytes(4, "little") + data)
            yield data
        digest.update(bytes(4))
        if size or file.read(33) != digest.digest():
            raise SpamdError(f"{path} is truncated or corrupt; nothing was changed")
