"""Shadow mode's comparison with the filter in front of spamd: where the two disagree, and which was right.

Marks are read from the ledger, so one counts wherever and whenever it was made, until it is undone.
"""

import math
import threading
import time
from collections import Counter
from typing import Literal, NamedTuple

from spamd.core import SITE, Label
from spamd.journal.journal import Journal
from spamd.journal.rows import DAY, Query, Row
from spamd.learning.history import History

Right = Literal["spamd", "other", "unknown"]

SECONDS_COMPARED, _MOST_ROWS = 14 * DAY, 5_000
_OVERLAP_SECONDS = 60
"""The history is read again this far back, since rows are written late and machines' clocks differ."""


class Disagreement(NamedTuple):
    row: Row
    """The newest copy on which the filters differ."""
    truth: Label | None
    """The site's mark, or else that of most users who marked the message."""

    @property
    def flagged_by(self) -> str:
        return "spamd" if self.row.verdict == "spam" else "other"

    @property
    def right(self) -> Right:
        if self.truth is None:
            return "unknown"
        return "spamd" if (self.row.verdict == "spam") == (self.truth == Label.SPAM) else "other"


class Comparison:
    def __init__(self, history: History, journal: Journal) -> None:
        self._history, self._journal = history, journal
        self._markers: dict[str, set[str]] = {}
        """For each message, who may have marked it. A mailbox's login need not be the recipient's name."""
        self._read_at = -math.inf
        self._reading = threading.Lock()

    def disagreements(self) -> list[Disagreement]:
        """One for each message, newest first. It waits for the journal and the store."""
        with self._reading:
            started = time.time()
            query = Query(since=started - SECONDS_COMPARED, only_disagreements=True)
            rows = self._journal.newest(query, _MOST_ROWS)
            self._note_markers(rows)
            self._read_at = started
            keys = [(user, identity) for identity, users in self._markers.items() for user in users]
        marks: dict[str, dict[str, Label]] = {row.id: {} for row in rows}
        for lesson in filter(None, self._history.store.lessons_at(keys)):
            marks[lesson.identity][lesson.user] = lesson.label
        newest = {row.id: row for row in reversed(rows)}
        return [Disagreement(row, _truth(marks[row.id])) for row in rows if newest[row.id] is row]

    def _note_markers(self, rows: list[Row]) -> None:
        self._markers = {row.id: self._markers.get(row.id, {SITE}) for row in rows}
        for row in rows:
            self._markers[row.id].add(row.user)
        first_seen = {row.id: row.time for row in rows}
        for event in (
            self._history.events(max(self._read_at - _OVERLAP_SECONDS, rows[-1].time)) if rows else ()
        ):
            if event.time >= first_seen.get(event.identity, math.inf):
                self._markers[event.identity].add(event.user)


def _truth(marks: dict[str, Label]) -> Label | None:
    if SITE in marks:
        return marks[SITE]
    votes = Counter(marks.values())
    return None if votes[Label.SPAM] == votes[Label.HAM] else max(Label, key=lambda label: votes[label])
