"""The rows that wait to be written. Past a bound the newest are dropped, and the gap is recorded."""

from collections import deque

from spamd.journal.rows import Gap, PendingRows

MOST_BYTES = 32_000_000
_ROW_BYTES = 1_000
"""About what a row takes in memory, beside its content."""


class Backlog:
    def __init__(self) -> None:
        self.open = PendingRows()
        """Where new rows go."""
        self.closed: deque[tuple[int, PendingRows]] = deque()
        """Numbered, oldest first. None changes once it is here, because it may already be in the journal."""
        self._number = self._bytes = 0

    def close_batch(self) -> int:
        """Queue the open batch, and return how many rows there was no room for.

        Without room its totals stay, so the report is right even across a gap.
        """
        batch = self.open
        if self._bytes >= MOST_BYTES:
            return self._note_lost(batch)
        if batch:
            self._number += 1
            self._bytes += _size(batch)
            self.closed.append((self._number, batch))
            self.open = PendingRows()
        return 0

    def remove_oldest(self, is_lost: bool = False) -> int:
        """Return how many rows were lost."""
        _, batch = self.closed.popleft()
        self._bytes -= _size(batch)
        return self._note_lost(batch) if is_lost else 0

    @property
    def rows(self) -> int:
        return len(self.open.rows) + sum(len(batch.rows) for _, batch in self.closed)

    def _note_lost(self, batch: PendingRows) -> int:
        if not (rows := batch.rows):
            return 0
        gap = self.open.gap or Gap(rows[0].time, rows[-1].time, 0)
        self.open.gap = Gap(min(gap.since, rows[0].time), max(gap.until, rows[-1].time), gap.rows + len(rows))
        batch.rows, batch.messages = [], {}
        return len(rows)


def _size(batch: PendingRows) -> int:
    contents = sum([len(row.content_json or "") + len(row.words or "") for row in batch.rows])
    features = sum([len(message[-1]) for message in batch.messages.values()])
    return _ROW_BYTES * (len(batch.rows) + 1) + contents + features
