"""Letting held lessons count for everyone. `Planner` decides which lessons are held.

A release is an ordinary swap with a record in the history, so it can be undone like any other change.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from spamd.core import Lesson, Origin
from spamd.errors import StoreUnavailable
from spamd.learning.history import APPROVE, RELEASE, record_of, withdrawal_of
from spamd.learning.planning import TRAPS, Planner
from spamd.model.scoring.corroboration import same_wave
from spamd.replica.held import HeldLessons
from spamd.replica.model_copy import ModelCopy
from spamd.store.interface import WITHDRAWN, Store

QUORUM = 3
"""This many users, or separate domains, who agree on a wave release it."""
REVIEWED_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class Releaser:
    store: Store
    copy: ModelCopy
    planner: Planner
    held: HeldLessons

    def approve(self, held: Iterable[Lesson], batch: str, actor: str = "") -> int:
        """Release these lessons, and return how many were still held. The postmaster's word settles each."""
        self.copy.catch_up()
        origin = Origin(APPROVE, batch, actor)
        return sum(self._release(each, self.planner.settled([each])[0], origin) for each in held)

    def release_wave(self, lesson: Lesson) -> bool:
        """Whether a held lesson that was just stored completed a quorum, and so was released with the others.

        The releases join that lesson's batch, so undoing the batch holds the others again.
        """
        if (lesson.user, lesson.identity) not in self.held:  # An earlier lesson of its import released it.
            return True
        features, others = lesson.features, self.held.of_others(lesson.user)
        with self.copy.reading:
            counts = self.copy.counts(features.slots)
        wave = same_wave(features, counts, (each for each in others if each.label == lesson.label))
        votes = self._votes([*sorted(wave, key=lambda each: each.time), lesson])
        if len(votes) < QUORUM or lesson.user == TRAPS or self.planner.repeats(lesson):
            return False
        wave = [*(each for each in votes if each is not lesson and not self._is_withdrawn(each)), lesson]
        swaps = zip(wave, self.planner.settled(wave), strict=True)
        are_released = [self._release(old, new, Origin(RELEASE, lesson.batch)) for old, new in swaps]
        return are_released[-1]

    def review(self, most: int = REVIEWED_AT_ONCE, batch: str = "") -> int:
        """Look at up to `most` held lessons, release those that others have borne out, and say how many."""
        keys, released = self.held.due(most), 0
        for each in self.store.lessons_at(keys):
            if each and each.is_held and self.planner.is_borne_out(each) and not self._is_withdrawn(each):
                released += self._release(each, self.planner.released(each), Origin(RELEASE, batch))
        return released

    def _votes(self, wave: Iterable[Lesson]) -> list[Lesson]:
        """Each voter's last lesson. Traps have no vote, as anyone can send to one."""
        return list({self.planner.voter(e.user): e for e in wave if e.user != TRAPS}.values())

    def _is_withdrawn(self, lesson: Lesson) -> bool:
        """Once an approval is undone, only another one releases that lesson."""
        return any(self.store.fetch(WITHDRAWN, [withdrawal_of(lesson).key]))

    def _release(self, old: Lesson, new: Lesson, origin: Origin) -> bool:
        """False if the ledger no longer holds `old`."""
        swap = old, new
        [change] = self.store.swap([swap], [record_of(swap, origin)])
        if change and not self.copy.advance([change]):
            with suppress(StoreUnavailable):
                self.copy.catch_up()
        return bool(change)
