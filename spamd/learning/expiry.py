"""Forgetting the lessons that are too old or too many, without letting one user push out the rest."""

import heapq
import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress

from spamd.config.schema import Settings
from spamd.core import SITE, Lesson, Origin
from spamd.learning.history import History
from spamd.learning.quotas import excess_by_holder
from spamd.store.interface import POOLS, HistoryLost, Position, Store, pool_of

_USERS_SHARE = 0.01
"""How much of a full pool each user may take from the site."""
_ALL_USERS_SHARE = 0.5
_QUEUED = 2_000
"""How many of a holder's oldest lessons are noted at each reading of the ledger."""


class Holdings:
    """Who holds how much of each pool. A holder is a user, or SITE for the site and its trusted users.

    It reads the ledger when first asked, and follows the changes from then on.
    """

    def __init__(self, store: Store, trusted: frozenset[str] = frozenset()) -> None:
        self._store, self._trusted = store, trusted
        self._position: Position | None = None
        self._held = [Counter[str]() for _ in POOLS]
        self._queues: dict[tuple[int, str], deque[tuple[float, str, str]]] = {}

    def of(self, pool: int) -> Counter[str]:
        # If this is cut short, the next call counts afresh.
        position, self._position = self._position, None
        now = self._store.census().position
        if position is not None:
            with suppress(HistoryLost):
                for change in self._store.changes(position, now):
                    self._count(change.removed, -1)
                    self._count(change.added, +1)
                self._position = now
        if self._position is None:
            self._held, self._queues = [Counter[str]() for _ in POOLS], {}
            for lesson in self._store.ledger_at(now):
                self._count(lesson, +1)
            self._position = now
        return +self._held[pool]

    def oldest(self, pool: int, holder: str, most: int) -> list[Lesson] | None:
        """None if some have gone since they were counted, as when two workers expire at once."""
        if not (queue := self._queues.get((pool, holder))):
            store = self._store
            lessons = store.lessons_of(holder) if holder else itertools.chain.from_iterable(store.pages())
            ages = (
                (each.time, each.user, each.identity)
                for each in lessons
                if pool_of(each) == pool and self._holder(each) == holder
            )
            queue = self._queues[pool, holder] = deque(sorted(set(heapq.nsmallest(_QUEUED, ages))))
        due = [queue.popleft() for _ in range(min(most, len(queue), self._store.batch_size))]
        snapshot = self._store.look([(user, identity) for _, user, identity in due])
        standing = {
            age: each for age, each in zip(due, snapshot.lessons, strict=True) if each and each.time == age[0]
        }
        queue.extendleft(reversed(standing))
        is_current = len(standing) == len(due) and snapshot.census.pools[pool] >= self._held[pool].total()
        return list(standing.values()) if is_current else None

    def _holder(self, lesson: Lesson) -> str:
        return SITE if lesson.user in self._trusted else lesson.user

    def _count(self, lesson: Lesson | None, sign: int) -> None:
        if not lesson:
            return
        pool, holder = pool_of(lesson), self._holder(lesson)
        self._held[pool][holder] += sign
        if not (queue := self._queues.get((pool, holder))):
            return
        if sign < 0 and queue[0] == (lesson.time, lesson.user, lesson.identity):
            queue.popleft()
        elif sign > 0 and lesson.time < queue[-1][0]:  # An undo has brought an old lesson back.
            queue.clear()


def expire(
    store: Store,
    settings: Settings,
    now: float | None = None,
    batch: str = "",
    holdings: Holdings | None = None,
) -> Iterator[int]:
    """Forget the lessons that are past the limits, a page at a time, yielding how many went.

    Each class has its own cap and its own floor, so a flood of one never starves the other.
    """
    expiry, history = settings.expiry, History(store, settings.history)
    holdings, floor = holdings or Holdings(store), max(expiry.keep_lessons, settings.model.min_lessons)
    before = (now or time.time()) - expiry.max_age_days * 86_400 if expiry.max_age_days else -math.inf
    for pool in range(len(POOLS)):
        for lessons in _too_many(store, holdings, pool, expiry.max_lessons):
            yield history.forget(lessons, Origin("expiry", batch))
        for lessons in _too_old(store, holdings, pool, floor, before):
            yield history.forget(lessons, Origin("expiry", batch), is_by_age=True)


def _too_many(store: Store, holdings: Holdings, pool: int, limit: int) -> Iterator[list[Lesson]]:
    while store.census().pools[pool] > limit:
        if not store.users():
            yield store.oldest(pool, limit, math.inf)
        elif excess := _excess(holdings.of(pool), limit):
            [(holder, count)] = excess.most_common(1)
            if (lessons := holdings.oldest(pool, holder, count)) == []:
                return
            yield lessons or []
        else:
            return


def _excess(held: Counter[str], limit: int) -> Counter[str]:
    """The site comes first, but for a little room for each user. Users share what it leaves equally."""
    site, each = held.pop(SITE, 0), math.ceil(limit * _USERS_SHARE)
    reserved = min(sum(min(count, each) for count in held.values()), int(limit * _ALL_USERS_SHARE))
    kept = min(site, limit - reserved)
    return +Counter({SITE: site - kept, **excess_by_holder(held, limit - kept)})


def _too_old(
    store: Store, holdings: Holdings, pool: int, floor: int, before: float
) -> Iterator[list[Lesson]]:
    """The largest user's lessons fill no one else's floor, or a flood would lift it from an idle site."""
    while before > -math.inf and (due := store.oldest(pool, floor, before)):
        held = holdings.of(pool) if store.users() else Counter()
        spare = held.total() - floor
        del held[SITE]
        if held:
            largest = max(held, key=lambda user: (held[user], user))
            if (own := holdings.oldest(pool, largest, spare)) is None:
                continue
            due = [each for each in own if each.time < before]
            due = due or store.oldest(pool, floor + held[largest], before)
        if not due:
            return
        yield due
