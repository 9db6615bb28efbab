"""Sums up the history: who taught what, in which batches, and who contradicts the model.

Reading a full history takes seconds. So a worker that has been asked keeps 36 bytes of each change, and
reads only the newest again, unless the store's count shows that older ones have come or gone.
"""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamd.core import Label
from spamd.learning.history import APPROVE, RELEASE, Event, History
from spamd.store.interface import HISTORY

_ROW = np.dtype([("id", "S24"), ("time", "f8"), ("sort", "u4")])
_OVERLAP_SECONDS, _USERS_NAMED = 10, 4


@dataclass(slots=True)
class ChangeCount:
    """Changes that are not undone."""

    name: str
    """Of the user or the batch."""
    ham: int = 0
    spam: int = 0
    forgotten: int = 0
    contradictions: int = 0
    undone: int = 0
    last: float = 0.0
    source: str = ""
    users: list[str] = field(default_factory=list)
    """The first few whose lessons these are."""


@dataclass(slots=True)
class Summary:
    users: dict[str, ChangeCount] = field(default_factory=dict)
    batches: dict[str, ChangeCount] = field(default_factory=dict)
    changes: list[tuple[Event, bool]] = field(default_factory=list)
    """The newest that are in no batch, each with whether it is undone."""
    has_older: bool = False


class _Sort(NamedTuple):
    """All that the tallies need of a change. Many changes share one."""

    user: str
    batch: str
    source: str
    label: Label | None
    corrects: bool
    is_undo: bool


class Teachers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start_over()

    def summarise(
        self, history: History, covers: Callable[[str], bool], since: float, before: float, most: int
    ) -> Summary:
        """Only the list of single changes stops at `before`, and at `most`. It waits for the store."""
        with self._lock:
            self._catch_up(history)
            sorts, undone = [_Sort(*each) for each in self._sorts], self._undone()
            rows = self._rows[self._rows["time"] >= since]
        is_chosen = [each.source not in ("expiry", RELEASE) and covers(each.user) for each in sorts]
        rows = rows[np.array(is_chosen, bool)[rows["sort"]]]
        is_undone = np.fromiter((name.decode() in undone for name in rows["id"].tolist()), bool)
        summary = _tallies(sorts, rows, is_undone)
        is_single = np.array([not (each.batch or each.is_undo) for each in sorts], bool)
        singles = rows["id"][is_single[rows["sort"]] & (rows["time"] < before)]
        newest = [name.decode() for name in singles[::-1][:most]]
        for record in history.store.fetch(HISTORY, newest) if newest else ():
            if record:
                event = msgspec.msgpack.decode(record.summary, type=Event)
                summary.changes.append((event, event.id in undone))
        summary.has_older = len(singles) > most
        return summary

    def _start_over(self) -> None:
        self._rows: NDArray[Any] = np.empty(0, _ROW)
        """Oldest first."""
        self._sorts: dict[tuple[Any, ...], int] = {}
        self._undos: dict[str, str] = {}
        """The change that each undo took back."""

    def _catch_up(self, history: History) -> None:
        if len(self._rows):
            count, oldest = history.store.count(HISTORY), self._rows["id"][0].decode()
            self._read(history, float(self._rows["time"][-1]) - _OVERLAP_SECONDS)
            if history.store.fetch(HISTORY, [oldest])[0] and count <= len(self._rows) <= history.store.count(
                HISTORY
            ):
                return
        self._start_over()
        self._read(history, -math.inf)

    def _read(self, history: History, since: float) -> None:
        def rows() -> Iterator[tuple[str, float, int]]:
            for event in history.events(since):
                if event.undoes:
                    self._undos[event.id] = event.undoes
                sort = event.user, event.batch, event.source, event.label, event.corrects, bool(event.undoes)
                yield event.id, event.time, self._sorts.setdefault(sort, len(self._sorts))

        self._rows = np.concatenate([self._rows[self._rows["time"] < since], np.fromiter(rows(), _ROW)])

    def _undone(self) -> set[str]:
        """An undo that was itself undone counts for nothing."""
        undone: set[str] = set()
        for undo, target in reversed(self._undos.items()):
            if undo not in undone:
                undone.add(target)
        return undone


def _tallies(sorts: list[_Sort], rows: NDArray[Any], is_undone: NDArray[np.bool_]) -> Summary:
    summary, last = Summary(), np.zeros(len(sorts))
    np.maximum.at(last, rows["sort"], rows["time"])
    counts = np.bincount(rows["sort"], minlength=len(sorts)).tolist()
    taken_back = np.bincount(rows["sort"][is_undone], minlength=len(sorts)).tolist()
    for sort, count, undone, time in zip(sorts, counts, taken_back, last.tolist(), strict=True):
        change = sort, count - undone, undone, time
        if count and not sort.is_undo and sort.source != APPROVE:
            _add(summary.users.setdefault(sort.user, ChangeCount(sort.user)), *change)
        if count and sort.batch:
            _add(summary.batches.setdefault(sort.batch, ChangeCount(sort.batch)), *change)
    return summary


def _add(tally: ChangeCount, sort: _Sort, standing: int, undone: int, time: float) -> None:
    tally.ham += standing * (sort.label == Label.HAM)
    tally.spam += standing * (sort.label == Label.SPAM)
    tally.forgotten += standing * (sort.label is None)
    tally.contradictions += standing * sort.corrects
    tally.undone += undone
    tally.last, tally.source = max((tally.last, tally.source), (time, sort.source))
    if sort.user not in tally.users and len(tally.users) < _USERS_NAMED:
        tally.users.append(sort.user)
