"""How much a message resembles a lesson: the share of its rare features that the lesson has too.

Headers count only between messages of one sender, or all of a mailing list would be alike. The
sender's name and address never count by themselves, since anyone can write them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.core import SLOTS, Counts, Features, Label, Slots
from spamd.model.features import groups

# A lesson's vote rises from 0 to 1 between these two likenesses.
_FROM_THE_SAME_SENDER = (0.02, 0.08)
_FROM_ANYONE = (0.15, 0.35)

_MAX_RARITY = 2.0
_LEAST_TEXT = 20 * _MAX_RARITY
_UNSEEN_IGNORED = 0.7
"""This share of the weight of unseen words is ignored, since each issue of a newsletter has new ones."""

_NEAR_COPY = 0.85
"""Two messages are near-copies if each has this share of the other's features."""
_NEAR_COPY_SAMPLE = 128
_JOINED_AT_ONCE = 100_000


@dataclass(slots=True, eq=False)
class Entry:
    """What an index keeps of a lesson beside its slots."""

    identity: str
    time: float
    label: Label
    features: int
    is_shared: bool
    is_own_view: bool
    """Whether it was taught for its user alone, or against the shared model."""
    is_compared: bool = True
    """Once this is false, the lesson matches nothing, and goes when its index is next joined."""


@dataclass(frozen=True, slots=True, eq=False)
class LessonIndex:
    """An inverted index: every slot of every lesson, ascending, each with its lesson's place in `entries`."""

    entries: list[Entry]
    _slots: Slots
    _owners: NDArray[np.uint16]

    @classmethod
    def of(cls, lessons: Sequence[tuple[Entry, Slots]]) -> "LessonIndex":
        keys = np.concatenate([slots for _, slots in lessons], dtype=np.int64) << 16
        keys |= np.arange(len(lessons)).repeat([len(slots) for _, slots in lessons])
        keys.sort()
        return cls([entry for entry, _ in lessons], (keys >> 16).astype(np.uint32), keys.astype(np.uint16))

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + self._owners.nbytes

    def joined(self, smaller: "LessonIndex") -> "LessonIndex":
        """It goes a range of slots at a time, so that it needs little memory beside the result."""
        stays = np.array([entry.is_compared for entry in self.entries], np.bool_)
        numbers = (stays.cumsum() - 1).astype(np.uint16)
        kept = list(compress(self.entries, stays))
        size = sum([entry.features for entry in kept]) + len(smaller)
        joined = LessonIndex(kept + smaller.entries, np.empty(size, np.uint32), np.empty(size, np.uint16))
        filled, step = 0, -(-SLOTS // (len(self) // _JOINED_AT_ONCE + 1))
        for start in range(0, SLOTS, step):
            (slots, owners), (new_slots, new_owners) = (
                each._between(start, start + step) for each in (self, smaller)
            )
            if len(kept) < len(self.entries):
                is_kept = stays[owners]
                slots, owners = slots[is_kept], numbers[owners[is_kept]]
            places = slots.searchsorted(new_slots) + np.arange(len(new_slots))
            is_old = np.ones(len(slots) + len(new_slots), np.bool_)
            is_old[places] = False
            part = slice(filled, filled := filled + len(is_old))
            joined._slots[part][is_old], joined._slots[part][places] = slots, new_slots
            joined._owners[part][is_old], joined._owners[part][places] = owners, new_owners + len(kept)
        return joined

    def _between(self, start: int, stop: int) -> tuple[Slots, NDArray[np.uint16]]:
        part = slice(*self._slots.searchsorted(np.array([start, stop], np.uint32)))
        return self._slots[part], self._owners[part]

    def overlaps(self, slots: Slots, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each row of `weights` (a value per slot) and each lesson, the sum over the slots it has."""
        asked, owners = self._found(slots)
        sums = [np.bincount(owners, row.take(asked), len(self.entries)) for row in weights]
        return np.array(sums, np.float64)

    def lessons_with(self, slots: Slots, counts: Callable[[Entry], bool]) -> NDArray[np.intp]:
        """For each slot, how many of the lessons that count have it."""
        asked, owners = self._found(slots)
        is_counted = np.array([entry.is_compared and counts(entry) for entry in self.entries], np.bool_)
        return np.bincount(asked[is_counted[owners]], minlength=len(slots))

    def _found(self, slots: Slots) -> tuple[NDArray[np.intp], NDArray[np.uint16]]:
        """Wherever a lesson has one of the slots: its place in `slots`, and the lesson's in `entries`."""
        starts = self._slots.searchsorted(slots)
        sizes = self._slots.searchsorted(slots, "right") - starts
        asked = np.arange(len(slots)).repeat(sizes)
        return asked, self._owners.take(np.arange(len(asked)) + (starts + sizes - sizes.cumsum()).take(asked))


def count_near_copies(slots: Slots, indexes: Sequence[LessonIndex], counts: Callable[[Entry], bool]) -> int:
    """Slots are hashes, so the first of them are a fair sample."""
    sample, found = slots[:_NEAR_COPY_SAMPLE], 0
    for index in indexes:
        [shares] = index.overlaps(sample, np.ones((1, len(sample)))) / max(len(sample), 1)
        for number in (shares >= _NEAR_COPY).nonzero()[0].tolist():
            entry = index.entries[number]
            is_as_long = shares.item(number) * len(slots) >= _NEAR_COPY * entry.features
            found += is_as_long and entry.is_compared and counts(entry)
    return found


def rarity_of(counts: Counts) -> NDArray[np.float64]:
    """For each feature, from 0 if it is common up to _MAX_RARITY."""
    seen = counts.cells[:, 0] + counts.cells[:, 1].astype(np.float64)
    lessons = sum(counts.lessons)
    common = 4 + 0.1 * lessons + min(0.5 * lessons, 100)
    # Multiples of 1/16 add up exactly, in whatever order.
    rarity: NDArray[np.float64] = np.round(np.log(common / (seen + 1)).clip(0, _MAX_RARITY) * 16) / 16
    return rarity


class Match(NamedTuple):
    likeness: float
    vote: float
    entry: Entry


class Comparison:
    """One message, ready to be compared with lessons."""

    def __init__(self, features: Features, counts: Counts) -> None:
        rarity = rarity_of(counts)
        address = features.groups == groups.ADDRESS
        compared = (rarity > 0) | address
        parts = np.array([features.groups >= groups.SUBJECT, features.groups > groups.SENDER]) * rarity
        unseen = parts * (counts.cells[:, 0] + counts.cells[:, 1] == 0)
        self._slots = features.slots[compared]
        self._weights = np.vstack([parts, unseen, address])[:, compared]
        self._total = (parts.sum(axis=1) - _UNSEEN_IGNORED * unseen.sum(axis=1) + _LEAST_TEXT)[:, None]

    def matches(self, indexes: Sequence[LessonIndex]) -> list[Match]:
        return [match for index in indexes for match in self._matches(index) if match.entry.is_compared]

    def _matches(self, index: LessonIndex) -> list[Match]:
        sums = index.overlaps(self._slots, self._weights)
        content, overall = sums[:2] / (self._total + _UNSEEN_IGNORED * sums[2:4])
        same_sender = sums[4] > 0
        votes = np.maximum(
            np.interp(content, _FROM_ANYONE, (0, 1)),
            np.interp(overall, _FROM_THE_SAME_SENDER, (0, 1)) * same_sender,
        )
        likeness = np.where(same_sender, overall + _FROM_ANYONE[0], content)
        return [Match(likeness.item(n), votes.item(n), index.entries[n]) for n in votes.nonzero()[0].tolist()]
