"""The lists and the memory of outgoing mail, as a scan looks them up: a number for each key, or 0."""

import threading
from collections.abc import Callable, Iterator, Sequence

from spamd.replica.fingerprints import Fingerprints
from spamd.store.interface import Record, Store, decode_news

ShapeOf = Callable[[str], str]


class RecordCopy:
    """One kind of record in memory. It is changed in a thread while the event loop reads it."""

    def __init__(
        self, kind: str, number_of: Callable[[Record], float], shape_of: ShapeOf | None = None
    ) -> None:
        self.kind, self.number_of, self._shape_of = kind, number_of, shape_of
        self.shapes: frozenset[str] = frozenset()
        """What `shape_of` has said of the keys. Nobody need ask for a key of another shape."""
        self.capacity: int | None = None
        """The store drops its oldest records without news, so a copy must drop its own."""
        self._numbers = Fingerprints()
        self._changing = threading.Lock()

    def __bool__(self) -> bool:
        return len(self._numbers) > 0

    def get_all(self, keys: Sequence[str]) -> list[float]:
        return self._numbers.get_all(keys)

    def load(self, records: Iterator[Record]) -> None:
        """Replace everything, in one step once the records have been read."""
        numbers = Fingerprints(self._note(record) for record in records)
        with self._changing:
            self._numbers = numbers

    def update(self, record: Record) -> None:
        """Take one change, perhaps for the second time. An empty summary deletes the record."""
        with self._changing:
            self._numbers.set(*self._note(record))
            # A little slack, or a full copy would be sorted again for each record.
            if self.capacity is not None and len(self._numbers) > self.capacity * 1.02:
                self._numbers.compact(self.capacity)

    def _note(self, record: Record) -> tuple[str, float]:
        if self._shape_of and (shape := self._shape_of(record.key)) not in self.shapes:
            self.shapes |= {shape}
        return record.key, self.number_of(record) if record.summary else 0


class StoredRecords:
    """Answers as a RecordCopy does, but asks the store each time."""

    shapes = None

    def __init__(self, store: Store, kind: str, number_of: Callable[[Record], float]) -> None:
        self._store, self._kind, self._number_of = store, kind, number_of

    def __bool__(self) -> bool:
        return True

    def get_all(self, keys: Sequence[str]) -> list[float]:
        storable = [key.encode(errors="replace").decode() for key in keys]
        return [self._number_of(each) if each else 0 for each in self._store.fetch(self._kind, storable)]


class RecordCopies:
    """Hands out lookups, and keeps those that are copies in step with the store's news."""

    def __init__(self, store: Store, most: int | None = None) -> None:
        """A kind that has more than `most` records stays in the store."""
        self._store, self._most = store, most
        self._copies: dict[str, RecordCopy] = {}
        self._position: str | None = None
        """The last piece of news that was taken. It is empty if the store had none."""
        self._lock = threading.Lock()

    def lookup(
        self, kind: str, number_of: Callable[[Record], float], shape_of: ShapeOf | None = None
    ) -> RecordCopy | StoredRecords:
        """A copy is empty until `catch_up`."""
        if self._most is not None and self._store.count(kind) > self._most:
            return StoredRecords(self._store, kind, number_of)
        return self._copies.setdefault(kind, RecordCopy(kind, number_of, shape_of))

    def limit(self, kind: str, capacity: int) -> None:
        if kind in self._copies:
            self._copies[kind].capacity = capacity

    def update(self, kind: str, records: Sequence[Record]) -> None:
        for record in records if kind in self._copies else ():
            self._copies[kind].update(record)

    def catch_up(self) -> None:
        with self._lock:
            while self._position and (news := self._store.news(self._position)):
                if news[0][0] != self._position:
                    break
                if len(news) == 1:
                    return
                for position, data in news[1:]:
                    self.update(*decode_news(data))
                    self._position = position
            # The store has no news yet, or has lost ours: it was flushed, failed over or moved on too far.
            latest = "".join(position for position, _ in self._store.news(None))
            if latest != self._position:
                for kind, copy in self._copies.items():
                    copy.load(self._store.records(kind))
                self._position = latest
