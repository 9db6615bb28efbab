"""Each user's share of the counts, so that a message can be scored as if one user had taught nothing.

Invariant: every answer depends only on the lessons that stand, and not on the order in which they
came and went.

Past a budget, only the slots below a limit are kept. Slots are hashes, so those are a fair sample. Lessons
that contradicted the model have a budget of their own: they are few, and they turn verdicts.
"""

from collections import Counter

import numpy as np

from spamd.core import SLOTS, Counts, Label, Lesson, Slots
from spamd.replica import entries
from spamd.replica.entries import (
    CONTRADICTS,
    LABEL,
    LESSONS,
    MOST_USERS,
    NEGATIVE,
    SLOT,
    USER,
    Index,
    Integers,
    Run,
)
from spamd.replica.sways import cells_without

BUDGETS = (4_500_000, 2_000_000)
"""The features kept of lessons that agreed with the model, and of those that did not."""
_SLACK = 1.1
"""This much more is stored, so that forgetting a few lessons does not call for the ledger."""
_RECENT_ENTRIES, _BATCH_ENTRIES, _MERGED_AT_ONCE = 100_000, 1_000_000, 200_000
_NONE: Integers = np.zeros(0, np.int64)
_EMPTY = Run.of(_NONE)


class UserCounts:
    """One thread changes it at a time. Others may read meanwhile, except during `count` and `settle`."""

    def __init__(self, only: Slots | None = None) -> None:
        """With `only`, it can answer for those slots alone, and is quick to fill."""
        self.only = only
        self.users: list[str] = []
        self.numbers: dict[str, int] = {}
        """Each user's place in `users` and in `lessons`."""
        self.lessons: Integers = np.zeros((2, 16), np.int64)
        self._wanted = None if only is None else np.zeros(SLOTS, np.bool_)
        if self._wanted is not None:
            self._wanted[only] = True
        self._tallies: list[Integers] = []
        self._features: Counter[tuple[int, bool]] = Counter()
        self._loads = [0, 0]
        self._limits, self._stored = [SLOTS, SLOTS], [SLOTS, SLOTS]
        self._runs = [(_EMPTY, _EMPTY), (_EMPTY, _EMPTY)]
        """For each label, a large one that is merged now and then, and a small one for what came since.
        Merging copies a run, so keeping the labels apart lowers the peak of memory."""
        self._waiting: tuple[list[Integers], list[Integers]] = [], []
        self._waiting_entries = 0

    @property
    def is_stale(self) -> bool:
        """Whether so much was forgotten that slots are due back which only the ledger still has."""
        return any(limit > stored for limit, stored in zip(self._limits, self._stored, strict=True))

    def count(self, lesson: Lesson, sign: int) -> None:
        """Add a shared lesson, or take it back. Call `settle` before the next read."""
        user, contradicts = self._number(lesson.user), lesson.pull > 0
        self.lessons[lesson.label, user] += sign
        if (missing := len(lesson.tally) - len(self._tallies[user])) > 0:
            self._tallies[user] = np.append(self._tallies[user], [0] * missing)
        self._tallies[user][: len(lesson.tally)] += sign * lesson.tally
        # One user's lessons merge into ever fewer entries, so no one alone can use up the budget.
        before = self._features[user, contradicts]
        after = self._features[user, contradicts] = before + sign * len(lesson.slots)
        budget = BUDGETS[contradicts]
        most = budget * 3 // 4
        self._loads[contradicts] += min(after, most) - min(before, most)
        self._limits[contradicts] = SLOTS * budget // max(self._loads[contradicts], budget)
        self._stored[contradicts] = min(self._stored[contradicts], int(_SLACK * self._limits[contradicts]))

        slots = lesson.slots[: lesson.slots.searchsorted(np.uint32(self._stored[contradicts]))]
        if self._wanted is not None:
            slots = slots[self._wanted.take(slots)]
        owner = lesson.label << LABEL | user << USER | contradicts << CONTRADICTS
        value = (sign < 0) << NEGATIVE | 1 << LESSONS | lesson.weight
        self._waiting[lesson.label].append(slots.astype(np.int64) << SLOT | (owner | value))
        self._waiting_entries += len(slots) + 20
        if self._waiting_entries > _BATCH_ENTRIES:
            self.settle()
            self.compact()

    def settle(self) -> None:
        for label, waiting in enumerate(self._waiting):
            if waiting:
                (merged, recent), new = self._runs[label], np.concatenate(waiting)
                waiting.clear()
                new.sort()
                both = np.concatenate([recent.entries, new])
                both.sort(kind="stable")  # This kind merges sorted pieces in one pass.
                self._runs[label] = merged, Run.of(both)
        self._waiting_entries = 0

    def compact(self) -> None:
        """Merge the runs if that is due. It is slow, but changes no answer."""
        for label in Label:
            if len(self._runs[label][1].entries) >= _RECENT_ENTRIES:
                self._runs[label] = self._merged([run.entries for run in self._runs[label]]), _EMPTY

    def _merged(self, runs: list[Integers]) -> Run:
        size = sum(map(len, runs))
        merged, filled = np.empty(size, np.int64), 0
        starts = np.linspace(0, max(self._stored), size // _MERGED_AT_ONCE + 1, False, dtype=np.int64) << SLOT
        pieces = [np.split(run, run.searchsorted(starts[1:])) for run in runs]
        for old, recent in zip(*pieces, strict=True):
            filled += entries.merge(old, recent, self._stored, merged[filled:])
        return Run.of(merged[:filled])

    @property
    def index(self) -> Index:
        return Index(self._runs, self._limits)

    def count_kept(self, slots: Slots) -> int:
        """How many of these slots, from the first, are within both budgets."""
        limit = min(self._limits)
        return len(slots) if limit == SLOTS else int(slots.searchsorted(np.uint32(limit)))

    def without(self, user: int, slots: Slots, counts: Counts) -> Counts:
        """The counts of these slots, less all of a user's lessons."""
        own, tally = self.lessons[:, user].tolist(), counts.tally.copy()
        tally[: len(self._tallies[user])] -= self._tallies[user]
        left = max(counts.lessons[0] - own[0], 0), max(counts.lessons[1] - own[1], 0)
        return Counts(cells_without(self.index, slots, counts.cells, user, left), left, tally)

    def _number(self, user: str) -> int:
        if user not in self.numbers:
            if len(self.users) == MOST_USERS:
                return self.numbers.setdefault(user, MOST_USERS - 1)
            self.numbers[user] = len(self.users)
            self.users.append(user)
            self._tallies.append(_NONE)
            if len(self.users) > self.lessons.shape[1]:
                self.lessons = np.hstack([self.lessons, np.zeros_like(self.lessons)])
        return self.numbers[user]
