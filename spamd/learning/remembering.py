"""Keeping the memory of outgoing mail within its limits, so that one user's mailing erases only itself."""

import time
from collections import Counter
from collections.abc import Sequence

from spamd.config.schema import SenderSettings
from spamd.learning.quotas import excess_by_holder
from spamd.store.interface import SENT, Record, Store

_FREED = 0.05
"""Making room reads the whole memory, so it frees this share of the limit at a time."""
_LARGEST_WRITE = 100_000


def remember(store: Store, records: Sequence[Record], settings: SenderSettings) -> list[Record]:
    """Returns all that it wrote, deletions included. A record's summary says whose it is."""
    store.put(SENT, records, since=time.time() - settings.remember_days * 86_400)
    if store.count(SENT) <= settings.max_remembered:
        return list(records)
    holders = {record.key: record.summary.decode() for record in store.records(SENT)}
    excess = excess_by_holder(Counter(holders.values()), round(settings.max_remembered * (1 - _FREED)))
    deletions = []
    for key, holder in holders.items():
        if excess.get(holder):
            excess[holder] -= 1
            deletions.append(Record(key, 0, b""))
    store.put(SENT, deletions)
    return [*records, *deletions]


def room_in_copy(settings: SenderSettings) -> int:
    """A worker's copy hears of no record that grows too old, and drops its oldest beyond this many."""
    return settings.max_remembered + _LARGEST_WRITE
