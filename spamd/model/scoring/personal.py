"""One user's own lessons, as a layer over the shared model.

A handful of lessons cannot outvote thousands word by word without spoiling everything else that
has those words. So the layer changes only the score of mail that resembles what the user taught.
"""

import bisect
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spamd.core import Counts, Features, Label, Lesson, Slots
from spamd.model.scoring.likeness import Comparison, Entry, LessonIndex, count_near_copies

WINDOWS = (500_000, 1_000_000)
"""Mail is compared with the newest lessons that have this many features in all: of those that the shared
model agreed with, and of the rest, which only the layer may know."""
_LEAST_FEATURES = 100
"""A shorter lesson counts as this long, so a layer's lessons can be numbered in 16 bits."""
_CERTAINTY = 6.0
"""The log-odds of a message that is just like what its user taught."""
_VOTERS = 3
_DECISIVE_VOTES = 2.0
_BYTES_PER_LAYER, _BYTES_PER_LESSON, _BYTES_PER_ENTRY = 2_500, 160, 200
_INDEXED_AT_ONCE, _SMALL_INDEX, _GROWTH = 256, 20_000, 8


def _age(entry: Entry) -> tuple[float, str]:
    return entry.time, entry.identity


def _is_own_view(lesson: Lesson) -> bool:
    return lesson.is_personal or lesson.pull > 0


class _Window:
    """The newest lessons that fit a number of features, in whatever order they come."""

    def __init__(self, room: int) -> None:
        self.is_stale = False
        self._room = room
        self._entries: list[Entry] = []
        self._newest_left_out = (-math.inf, "")

    def add(self, entry: Entry) -> None:
        entry.is_compared = _age(entry) > self._newest_left_out
        if entry.is_compared:
            bisect.insort(self._entries, entry, key=_age)
            self._room -= max(entry.features, _LEAST_FEATURES)
            while self._room < 0:
                self._newest_left_out = _age(self._entries[0])
                self._drop(0)

    def remove(self, age: tuple[float, str]) -> None:
        self.is_stale |= -math.inf < self._newest_left_out[0] and self._newest_left_out <= age
        if age > self._newest_left_out:
            self._drop(bisect.bisect_left(self._entries, age, key=_age))

    def _drop(self, place: int) -> None:
        entry = self._entries.pop(place)
        entry.is_compared = False
        self._room += max(entry.features, _LEAST_FEATURES)


class PersonalLayer:
    """It may be read while `index` runs, which is the one slow step, but not during `swap`."""

    def __init__(self, lessons: Iterable[Lesson] = ()) -> None:
        self.shared, self.unshared = [0, 0], [0, 0]
        """The lessons of each class that the shared model counts too, and that only this layer counts."""
        self.held = 0
        self._times: dict[str, float] = {}
        self._windows = [_Window(room) for room in WINDOWS]
        self._indexes: list[LessonIndex] = []
        """Each is much smaller than the one before, so that a lesson is merged only a few times."""
        self._waiting: list[tuple[Entry, Slots]] = []
        for lesson in lessons:
            self.swap(None, lesson)
            if len(self._waiting) >= _INDEXED_AT_ONCE:
                self.index()
        self.index()

    @property
    def nbytes(self) -> int:
        indexed = sum(index.nbytes + _BYTES_PER_ENTRY * len(index.entries) for index in self._indexes)
        return _BYTES_PER_LAYER + _BYTES_PER_LESSON * len(self._times) + indexed

    @property
    def is_stale(self) -> bool:
        """Whether forgetting has made room for older lessons, which only the ledger still has."""
        return any(window.is_stale for window in self._windows)

    def swap(self, removed: Lesson | None, added: Lesson | None) -> None:
        """A change that the layer has seen already is ignored. Call `index` afterwards."""
        if removed and self._times.get(removed.identity) == removed.time:
            del self._times[removed.identity]
            self._count(removed, -1).remove((removed.time, removed.identity))
        if added and added.identity not in self._times:
            self._times[added.identity] = added.time
            size, is_shared = len(added.slots), added.weight > 0
            entry = Entry(added.identity, added.time, added.label, size, is_shared, _is_own_view(added))
            self._count(added, +1).add(entry)
            if entry.is_compared:
                self._waiting.append((entry, added.slots))

    def index(self) -> None:
        if not self._waiting:
            return
        indexes, newest, self._waiting = self._indexes[:], LessonIndex.of(self._waiting), []
        while indexes and len(indexes[-1]) < max(_SMALL_INDEX, _GROWTH * len(newest)):
            newest = indexes.pop().joined(newest)
        self._indexes = [*indexes, newest]

    def leaning(self, features: Features, counts: Counts) -> float:
        """From -1 (like mail that the user calls ham) through 0 (like none of it) to 1 (spam)."""
        if not self._times:
            return 0.0
        alike = Comparison(features, counts).matches(self._indexes)
        if not alike:
            return 0.0
        closest = max(each.likeness for each in alike)
        close = [(entry, vote) for likeness, vote, entry in alike if likeness >= closest / 2]
        # If the shared model was right about ham and spam alike, what they have in common decides nothing.
        # That is so of a mailing list's footer.
        if len({entry.label for entry, _ in close}) > 1 and not any(entry.is_own_view for entry, _ in close):
            return 0.0
        # Only the newest vote, so users can change their minds.
        voters = sorted((_age(entry), vote if entry.label == Label.SPAM else -vote) for entry, vote in close)
        return max(-1.0, min(1.0, sum(vote for _, vote in voters[-_VOTERS:]) / _DECISIVE_VOTES))

    def near_copies(self, identity: str, slots: Slots, label: Label) -> int:
        """How many other messages that are nearly this one the user has shared."""
        return count_near_copies(
            slots,
            self._indexes,
            lambda entry: entry.label == label and entry.is_shared and entry.identity != identity,
        )

    def shared_spam_with(self, slots: Slots) -> NDArray[np.intp]:
        """For each slot, how many of the user's shared spam lessons have it."""
        found = np.zeros(len(slots), np.intp)
        for index in self._indexes:
            found += index.lessons_with(slots, lambda entry: entry.is_shared and entry.label == Label.SPAM)
        return found

    def _count(self, lesson: Lesson, sign: int) -> _Window:
        (self.shared if lesson.weight else self.unshared)[lesson.label] += sign
        self.held += sign * lesson.is_held
        return self._windows[_is_own_view(lesson)]


def personalised(score: float, leaning: float) -> float:
    """Move the score toward the label that the user gave similar mail, unless it is past the target."""
    target = max(score, _CERTAINTY) if leaning > 0 else min(score, -_CERTAINTY)
    return score + abs(leaning) * (target - score) + 0.0  # Never a negative zero.
