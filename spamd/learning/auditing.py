"""Checking that the counts and the indexes agree with the ledger."""

from dataclasses import dataclass

import numpy as np

from spamd.core import SITE
from spamd.store.interface import Key, Store, pool_of


@dataclass(frozen=True, slots=True)
class Audit:
    lessons: int
    wrong_slots: int
    wrong_totals: int
    wrong_index_entries: int

    @property
    def passed(self) -> bool:
        return not (self.wrong_slots or self.wrong_totals or self.wrong_index_entries)


def audit(store: Store) -> Audit:
    """Take every lesson out of a copy of the counts, which must leave nothing. Feedback may go on."""
    position, table = store.read_table()
    census = store.census()
    pools = np.array(census.pools)
    for change in store.changes(position, census.position):
        table.swap(change.removed, change.added)
    lessons, users_keys = 0, set[Key]()
    for lesson in store.ledger_at(census.position):
        table.swap(lesson, None)
        pools[pool_of(lesson)] -= 1
        lessons += 1
        if lesson.user != SITE:
            users_keys.add((lesson.user, lesson.identity))
    wrong_totals = np.count_nonzero(table.totals) + np.count_nonzero(pools)
    indexed = {(user, lesson.identity) for user in store.users() for lesson in store.lessons_of(user)}
    if wrong := users_keys ^ indexed:
        wrong -= {change.key for change in store.changes(census.position, store.census().position)}
    return Audit(lessons, table.slots_in_use, int(wrong_totals), len(wrong))
