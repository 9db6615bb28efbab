"""What users choose for themselves on their page."""

import time
from typing import Literal

import msgspec

from spamd.config.page import Rhythm
from spamd.store.interface import CHOICES, Record, Store

Strictness = Literal["gentle", "normal", "strict"]
_SHIFTS: dict[Strictness, float] = {"gentle": 1.5, "normal": 0.0, "strict": -1.5}


class Choices(msgspec.Struct, array_like=True, frozen=True):
    """Stores hold these fields in this order, so new ones go last."""

    strictness: Strictness = "normal"
    digest: Rhythm | None = None
    """None follows the site's setting."""


_decode = msgspec.msgpack.Decoder(Choices).decode


def shift_of(record: Record) -> float:
    """How far the user has moved their threshold, in log-odds."""
    return _SHIFTS[_decode(record.summary).strictness]


def choices_of(store: Store, user: str) -> Choices:
    [record] = store.fetch(CHOICES, [user])
    return _decode(record.summary) if record else Choices()


def everyones_choices(store: Store) -> dict[str, Choices]:
    return {record.key: _decode(record.summary) for record in store.records(CHOICES)}


def save_choices(store: Store, user: str, choices: Choices) -> None:
    store.put(CHOICES, [Record(user, time.time(), msgspec.msgpack.encode(choices))])
