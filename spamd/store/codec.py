"""The bytes of a lesson and of the totals. Redis, SQLite and backups share them.

docs/internals/format.md describes the format. A change to these layouts needs a new FORMAT and a migration.
"""

import struct
from typing import NamedTuple

import msgspec
import numpy as np

from spamd.core import SLOTS, TALLY_SIZE, Features, Label, Lesson, Slots
from spamd.errors import SpamdError
from spamd.store.table import TOTALS_SIZE, StoredTotals

FORMAT = 3

_LESSON = struct.Struct("<BBBBddBHH")
"""The weight's low byte is the second, and its high byte the fourth, which was always 0 before format 3."""
_PAGE_STARTS = np.arange(0, SLOTS + 1, 1 << 16, dtype=np.uint32)
_PAGES = len(_PAGE_STARTS) - 1


class _Tail(NamedTuple):
    """Format 1 had none of this. Format 3 added the last two, which are written only if one is set."""

    source: str = "unknown"
    batch: str = ""
    seal: bytes = b""
    is_personal: bool = False
    groups: bytes = b""
    author: bytes = b""


_decode_tail = msgspec.msgpack.Decoder(_Tail).decode


def check_format(found: int, where: str) -> None:
    if found > FORMAT:
        raise SpamdError(f"{where} has format {found}, but this spamd reads up to {FORMAT}; upgrade spamd")


def encode_lesson(lesson: Lesson) -> bytes:
    identity, user, tally = lesson.identity.encode(), lesson.user.encode(), lesson.tally.astype("<i4")
    high, low = divmod(lesson.weight, 256)
    facts = (lesson.label, low, lesson.version, high, lesson.time, lesson.pull)
    head = _LESSON.pack(*facts, len(identity), len(user), len(tally))
    more = _Tail(lesson.source, lesson.batch, lesson.seal, lesson.is_personal, lesson.groups, lesson.author)
    # A swap compares bytes, so a lesson of an older format must encode as it did then.
    tail = b"" if more == _Tail() else msgspec.msgpack.encode(more if any(more[-2:]) else more[:-2])
    return b"".join((head, identity, user, tally.tobytes(), _encode_slots(lesson.slots), tail))


def decode_lesson(data: bytes) -> Lesson:
    try:
        label, low, version, high, time, pull, identity_size, user_size, entries = _LESSON.unpack_from(data)
        user_at = _LESSON.size + identity_size
        tally_at = user_at + user_size
        identity, user = data[_LESSON.size : user_at].decode(), data[user_at:tally_at].decode()
        tally = np.frombuffer(data, "<i4", min(entries, TALLY_SIZE), tally_at).astype(np.int32)
        slots = _decode_slots(data, tally_at + 4 * entries)
        tail = data[tally_at + 4 * entries + 2 * (_PAGES + len(slots)) :]
        more = _decode_tail(tail) if tail else _Tail()
        return Lesson(
            identity, user, Label(label), time, version, slots, 256 * high + low, tally, pull, *more
        )
    except (struct.error, ValueError, msgspec.DecodeError) as error:
        raise SpamdError("a stored lesson is damaged; restore the store from a backup") from error


def decode_optional(data: bytes | None) -> Lesson | None:
    return decode_lesson(data) if data else None


def encode_features(features: Features) -> bytes:
    return struct.pack("<H", features.version) + _encode_slots(features.slots) + features.groups.tobytes()


def decode_features(data: bytes) -> Features:
    slots = _decode_slots(data, 2)
    groups = np.frombuffer(data[len(data) - len(slots) :], np.uint8)
    return Features(int.from_bytes(data[:2], "little"), slots, groups)


def _encode_slots(slots: Slots) -> bytes:
    """Two bytes a slot: how many fall in each page of 65,536, then each one's place in its page."""
    edges = slots.searchsorted(_PAGE_STARTS)
    return (edges[1:] - edges[:-1]).astype("<u2").tobytes() + slots.astype("<u2").tobytes()


def _decode_slots(data: bytes, at: int) -> Slots:
    pages = _PAGE_STARTS[:-1].repeat(np.frombuffer(data, "<u2", _PAGES, at))
    pages += np.frombuffer(data, "<u2", len(pages), at + 2 * _PAGES)
    return pages


def encode_totals(totals: StoredTotals) -> bytes:
    return totals.astype(">i8").tobytes()


def decode_totals(data: bytes) -> StoredTotals:
    return np.frombuffer(data.ljust(8 * TOTALS_SIZE, b"\0"), ">i8").astype(np.int64)
