"""Teaching many messages, with the same result as one at a time but far fewer requests to the store.

Each lesson goes into the process's copy before the store has it, so that the next is weighed after it.
Only a command may import: a daemon would score mail by lessons that are not stored yet.
"""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from spamd.learning.history import record_of
from spamd.learning.planning import Feedback, Taught
from spamd.learning.teaching import Teacher
from spamd.store.interface import Record, Swap

_BATCH_SECONDS = 1.0


def teach_all(teacher: Teacher, feedback: Iterable[Feedback]) -> Iterator[Taught]:
    """Yields each outcome, in order, once the store has the lesson."""
    sent = None
    with ThreadPoolExecutor(1, "sending") as thread:
        # The next batch is read while the store works on the last.
        for batch in _batches(map(teacher.as_stored, feedback), teacher.store.batch_size):
            yield from sent.outcomes() if sent else ()
            sent = _SentBatch(teacher, batch, thread)
        yield from sent.outcomes() if sent else ()


def _batches(feedback: Iterable[Feedback], size: int) -> Iterator[list[Feedback]]:
    batch, due = [], time.monotonic() + _BATCH_SECONDS
    for each in feedback:
        batch.append(each)
        if len(batch) >= size or time.monotonic() > due:
            yield batch
            batch, due = [], time.monotonic() + _BATCH_SECONDS
    if batch:
        yield batch


class _SentBatch:
    def __init__(self, teacher: Teacher, batch: list[Feedback], thread: ThreadPoolExecutor) -> None:
        self._teacher, self._batch = teacher, batch
        self._taught: list[Taught] = []
        self._swaps: dict[int, Swap] = {}
        """By position in the batch."""
        keys = [feedback.key for feedback in batch]
        held = dict(zip(keys, teacher.copy.catch_up(keys).lessons, strict=True))
        history: list[Record] = []
        for position, feedback in enumerate(batch):
            old = held[feedback.key]
            taught, new = teacher.planner.plan(feedback, old)
            self._taught.append(taught)
            if new is not old:
                teacher.copy.apply(old, new)
                held[feedback.key], self._swaps[position] = new, (old, new)
                history.append(record_of((old, new), feedback.origin, taught.corrects))
        self._sent = thread.submit(teacher.store.swap, list(self._swaps.values()), history)

    def outcomes(self) -> list[Taught]:
        copy, is_chained = self._teacher.copy, False
        try:
            changes = self._sent.result()
            is_chained = all(changes) and copy.advance(list(filter(None, changes)), are_applied=True)
        finally:
            if not is_chained:
                for removed, added in reversed(self._swaps.values()):
                    copy.apply(added, removed)
        if not is_chained:
            copy.catch_up()
        for position, change in zip(self._swaps, changes, strict=True):
            self._taught[position] = (
                self._teacher.finished(self._taught[position], change.added)
                if change
                else self._teacher.teach(self._batch[position])
            )
        return self._taught
