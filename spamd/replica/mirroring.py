"""Keeps records that every worker needs at once, such as the lists, in this process's memory."""

import threading
from collections.abc import Iterator, Mapping
from typing import Protocol

from spamd.store.interface import Record, Store, decode_news


class Mirror(Protocol):
    """One kind of record in memory. It is changed in a thread while the event loop reads it."""

    def load(self, records: Iterator[Record]) -> None:
        """Replace everything, in one step once the records have been read."""

    def update(self, record: Record) -> None:
        """Take one change, perhaps for the second time. An empty summary deletes the record."""


class Mirrors:
    def __init__(self, store: Store, mirrors: Mapping[str, Mirror]) -> None:
        self._store, self._mirrors = store, mirrors
        self._position: str | None = None
        """The last piece of news that was taken. It is empty if the store had none."""
        self._lock = threading.Lock()

    def catch_up(self) -> None:
        with self._lock:
            while self._position and (news := self._store.news(self._position)):
                if news[0][0] != self._position:
                    break
                if len(news) == 1:
                    return
                for position, data in news[1:]:
                    kind, records = decode_news(data)
                    for record in records if kind in self._mirrors else ():
                        self._mirrors[kind].update(record)
                    self._position = position
            # The store has no news yet, or has lost ours: it was flushed, failed over or moved on too far.
            latest = "".join(position for position, _ in self._store.news(None))
            if latest != self._position:
                for kind, mirror in self._mirrors.items():
                    mirror.load(self._store.records(kind))
                self._position = latest
