"""The counts in memory, and the one definition of what a lesson adds to them."""

import numpy as np
from numpy.typing import NDArray

from spamd.core import SLOTS, TALLY_SIZE, Counts, Lesson, Slots
from spamd.store.cells import SLOT_BYTES, add_to_slots, cell_step, cells_at

TOTALS_SIZE = 2 + TALLY_SIZE
"""The shared lessons of each class, then the tally."""

StoredTotals = NDArray[np.int64]


def cell_of(lesson: Lesson) -> NDArray[np.uint32]:
    """What a lesson adds to the row of each of its slots."""
    cell = np.zeros(4, np.uint32)
    cell[lesson.label], cell[2 + lesson.label] = lesson.weight > 0, lesson.weight
    return cell


def totals_of(lesson: Lesson | None) -> StoredTotals:
    totals = np.zeros(TOTALS_SIZE, np.int64)
    if lesson and lesson.weight:
        totals[lesson.label] = 1
        totals[2 : 2 + len(lesson.tally)] = lesson.tally
    return totals


def counts_of(cells: NDArray[np.uint32], totals: StoredTotals) -> Counts:
    return Counts(cells, (int(totals[0]), int(totals[1])), totals[2:])


def without(counts: Counts, slots: Slots, lesson: Lesson) -> Counts:
    """The counts for `slots` as they would be had the lesson not been taught."""
    cells = counts.cells.copy()
    shared = np.isin(slots, lesson.slots, assume_unique=True)
    cells[shared] -= np.minimum(cells[shared], cell_of(lesson))
    totals = np.concatenate((counts.lessons, counts.tally)) - totals_of(lesson)
    # Another node may have just forgotten the lesson. Then these counts are thrown away, but must be usable.
    return counts_of(cells, totals) if min(totals[:2]) >= 0 else counts


class Table:
    def __init__(self) -> None:
        self._data = np.zeros(SLOTS * SLOT_BYTES, np.uint8)
        self.set_totals(totals_of(None))

    def set_totals(self, totals: StoredTotals) -> None:
        # Scoring caches what it derives from a tally by the array's identity, so none changes in place.
        self.totals = totals
        self.lessons, self._tally = (int(totals[0]), int(totals[1])), totals[2:]

    def counts(self, slots: Slots) -> Counts:
        return Counts(cells_at(self._data, slots), self.lessons, self._tally)

    @property
    def slots_in_use(self) -> int:
        first, second, third = self._data.view(np.uint32).reshape(SLOTS, -1).T
        return int(np.count_nonzero(first | second | third))

    def read(self, start: int, slots: int) -> bytes:
        """The stored form of that many slots."""
        return self._data[start * SLOT_BYTES :][: slots * SLOT_BYTES].tobytes()

    def write(self, start: int, data: bytes) -> None:
        rest = self._data[start * SLOT_BYTES :]
        rest[: len(data)] = np.frombuffer(data, np.uint8)[: len(rest)]

    def swap(self, removed: Lesson | None, added: Lesson | None, below: int = SLOTS) -> None:
        """Take one lesson out and put another in, in the slots under `below`."""
        for lesson, sign in ((removed, -1), (added, 1)):
            if lesson and lesson.weight:
                slots = lesson.slots if below == SLOTS else lesson.slots[lesson.slots < below]
                add_to_slots(self._data, slots, lesson.label, sign * cell_step(lesson))
        self.set_totals(self.totals - totals_of(removed) + totals_of(added))
