"""Adds to a `Mail` what its attachments are and say. Scans and lessons both come here, so they agree."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec

from spamd.mail.content import File, Mail, Part, Remark
from spamd.mail.files.attachments import Attachment, cut_out
from spamd.mail.files.helpers import POOL, Found, Helper, NotRead
from spamd.mail.files.kinds import ARCHIVES, CONTAINERS, DOCUMENTS
from spamd.mail.files.limits import MAX_FILE, MAX_FILES, MAX_MESSAGE_SECONDS, MAX_MESSAGE_TEXT, not_read

_CHUNK = 256 << 10
_REMEMBERED_IMAGES = 4096
_images_without_codes: set[bytes] = set()
"""Hashes. The same logos come again and again."""


def with_files(mail: Mail, chunks: Callable[[], Iterable[bytes]], folder: Path | None = None) -> Mail:
    """It waits for helper processes, so a daemon calls it in a thread. `folder` is for a temporary file."""
    if not mail.may_have_files:
        return mail
    files: list[File] = []
    documents: list[Part] = []
    with SpooledTemporaryFile(_CHUNK, dir=str(folder) if folder else None) as scratch:
        attachments, limits_passed = cut_out(chunks(), scratch)
        remarks = [Remark("buried", why) for why in limits_passed]
        room = MAX_MESSAGE_TEXT
        for number, found in _open_all(attachments, scratch):
            if isinstance(found, File):
                files.append(msgspec.structs.replace(found, attachment=number))
            elif isinstance(found, Remark):
                remarks.append(found)
            elif room > 0:
                room -= len(found.text) + sum(map(len, found.links))
                documents.append(found)
    parts = (*mail.parts, *documents)
    return replace(mail, parts=parts, files=tuple(files), remarks=tuple(remarks), may_have_files=False)


def _open_all(attachments: list[Attachment], scratch: IO[bytes]) -> Iterator[tuple[int, Found]]:
    yield from enumerate([each.file for each in attachments])
    waiting = [each for each in enumerate(attachments) if each[1].file.kind in CONTAINERS | DOCUMENTS]
    if not waiting:
        return
    with POOL.borrowed() as helper:
        deadline, files_left = time.monotonic() + MAX_MESSAGE_SECONDS, MAX_FILES
        for number, attachment in sorted(waiting, key=lambda each: _urgency(each[1])):
            try:
                if time.monotonic() > deadline:
                    raise NotRead("the files before it took too long")
                for found in _open(helper, attachment, scratch):
                    if (files_left := files_left - 1) < 0 and isinstance(found, File):
                        raise NotRead(f"the message holds more than {MAX_FILES:,} files")
                    yield number, found
            except NotRead as why:
                yield number, not_read(attachment.file, str(why))


def _urgency(attachment: Attachment) -> tuple[bool, bool, bool, int]:
    """Should time run out, then rather for a picture than for an archive, and rather for a large file."""
    kind = attachment.file.kind
    return kind not in ARCHIVES, kind not in CONTAINERS, kind == "image", attachment.size


def _open(helper: Helper, attachment: Attachment, scratch: IO[bytes]) -> Iterator[Found]:
    def chunks() -> Iterator[bytes]:
        scratch.seek(attachment.offset)
        for done in range(0, attachment.size, _CHUNK):
            yield scratch.read(min(_CHUNK, attachment.size - done))

    if attachment.size > MAX_FILE:
        raise NotRead(f"it is larger than {MAX_FILE >> 20} MiB")
    if attachment.file.kind != "image" or attachment.size > _CHUNK:
        yield from helper.open(attachment.file, attachment.size, chunks())
    elif (digest := hashlib.sha256(b"".join(chunks())).digest()) not in _images_without_codes:
        if found := list(helper.open(attachment.file, attachment.size, chunks())):
            yield from found
        else:
            if len(_images_without_codes) >= _REMEMBERED_IMAGES:
                _images_without_codes.clear()
            _images_without_codes.add(digest)
