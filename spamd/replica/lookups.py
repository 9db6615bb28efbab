"""The lists and the memory of outgoing mail, as a scan looks them up."""

import threading
from collections.abc import Callable, Iterator, Sequence

from spamd.replica.fingerprints import Fingerprints
from spamd.store.interface import Record, Store


class RecordLookup:
    """One kind of record as a number for each key. A daemon mirrors them, and a command asks the store."""

    def __init__(
        self, store: Store, kind: str, number_of: Callable[[Record], float], is_mirror: bool
    ) -> None:
        self.is_mirror = is_mirror
        self.capacity: int | None = None
        """The store drops its oldest records without news, so a mirror must drop its own."""
        self._store, self._kind, self._number_of = store, kind, number_of
        self._held = Fingerprints()
        self._changing = threading.Lock()

    def __bool__(self) -> bool:
        return not self.is_mirror or len(self._held) > 0

    def get_all(self, keys: Sequence[str]) -> list[float]:
        if self.is_mirror:
            return self._held.get_all(keys)
        storable = [key.encode(errors="replace").decode() for key in keys]
        return [self._number_of(each) if each else 0 for each in self._store.fetch(self._kind, storable)]

    def load(self, records: Iterator[Record]) -> None:
        held = Fingerprints()
        held.replace((record.key, self._number_of(record)) for record in records)
        with self._changing:
            self._held, self.is_mirror = held, True

    def update(self, record: Record) -> None:
        with self._changing:
            self._held.set(record.key, self._number_of(record) if record.summary else 0)
            # A little slack, or a full mirror would be sorted again for each record.
            if self.capacity is not None and len(self._held) > self.capacity * 1.02:
                self._held.compact(self.capacity)
