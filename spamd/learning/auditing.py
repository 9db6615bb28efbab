"""Counting the lessons, and checking that the counts and the indexes agree with the ledger."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from spamd.core import SITE
from spamd.store.interface import Census, Key, Store, pool_of


@dataclass(frozen=True, slots=True)
class Stats:
    store_name: str
    census: Census
    users: int
    by_tokeniser: dict[int, int]


def stats(store: Store) -> Stats:
    """It reads the whole ledger, but not as of one moment, so it also works during an import."""
    versions = {(each.user, each.identity): each.version for page in store.pages() for each in page}
    by_tokeniser = dict(sorted(Counter(versions.values()).items()))
    return Stats(store.name, store.census(), len(store.users()), by_tokeniser)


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
