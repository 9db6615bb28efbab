"""Shadow mode's comparison with the filter in front of spamd: where the two disagree, and which was right.

Marks are read from the history, so one counts wherever it was made, and stops counting when it is undone.
"""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

from spamd.core import SITE, Kind, Label
from spamd.journal.recent import (
    DISAGREEMENT_SECONDS,
    DISAGREEMENTS,
    DISAGREEMENTS_KEPT,
    Entry,
    Recent,
    decode_entry,
)
from spamd.learning.history import History
from spamd.mail.content import Mail
from spamd.mail.other_filters import OtherVerdict, other_verdict
from spamd.metrics import Metrics

Right = Literal["spamd", "other", "unknown"]

_OVERLAP_SECONDS = 60
"""Records are read again this far back, since they reach the store late and nodes' clocks differ."""


class Disagreement(NamedTuple):
    entry: Entry
    truth: Label | None
    """The site's mark, or else that of most users who marked the message."""

    @property
    def flagged_by(self) -> str:
        return "spamd" if self.entry.verdict == "spam" else "other"

    @property
    def right(self) -> Right:
        if self.truth is None:
            return "unknown"
        return "spamd" if (self.entry.verdict == "spam") == (self.truth == Label.SPAM) else "other"


class Comparison:
    def __init__(self, history: History, recent: Recent, metrics: Metrics, is_on: Callable[[], bool]) -> None:
        self._history, self._recent, self.is_on = history, recent, is_on
        self._compared = metrics.counter(
            "comparisons",
            "Messages scanned in shadow mode, by both filters' verdicts.",
            verdict=get_args(Kind),
            other=get_args(OtherVerdict),
        )
        self._disagreements = metrics.gauge(
            "disagreements",
            "Messages that only one filter flagged, by which one the marks show to be right.",
            "livemax",
            "flagged_by",
            "right",
        )
        self._entries: dict[str, Entry] = {}
        self._marks: dict[str, dict[str, Label | None]] = {}
        self._read_at = -math.inf
        self._reading = threading.Lock()
        self._measure([])

    def note(self, mail: Mail, verdict: Kind) -> str:
        """Count an inbound message, and return the other filter's verdict. Empty outside shadow mode."""
        if not self.is_on():
            return ""
        other = other_verdict(mail)
        self._compared.labels(verdict, other).inc()
        self._recent.count(f"compared_{verdict}_{other}")
        return other

    def disagreements(self) -> list[Disagreement]:
        """Newest first. It waits for the store, and reads only what is new since the last call."""
        with self._reading:
            started, since = time.time(), self._read_at - _OVERLAP_SECONDS
            for record in self._history.store.records(DISAGREEMENTS, since):
                self._entries[record.key] = decode_entry(record.summary)
            newest = sorted(self._entries.values(), key=lambda entry: -entry.time)
            kept = newest[: self._recent.capacity and DISAGREEMENTS_KEPT]
            self._entries = {each.id: each for each in kept if each.time > started - DISAGREEMENT_SECONDS}
            self._marks = {identity: self._marks.get(identity, {}) for identity in self._entries}
            for event in self._history.events(max(since, kept[-1].time)) if kept else ():
                if event.identity in self._marks and event.source != "expiry":
                    self._marks[event.identity][event.user] = event.label
            self._read_at = started
            found = [Disagreement(each, _truth(self._marks[each.id])) for each in self._entries.values()]
            self._measure(found)
            return found

    def _measure(self, found: list[Disagreement]) -> None:
        counts = Counter((each.flagged_by, each.right) for each in found)
        for labels in itertools.product(("spamd", "other"), get_args(Right)):
            self._disagreements.labels(*labels).set(counts[labels])


def _truth(marks: dict[str, Label | None]) -> Label | None:
    if marks.get(SITE) is not None:
        return marks[SITE]
    votes = Counter(marks.values())
    return None if votes[Label.SPAM] == votes[Label.HAM] else max(Label, key=lambda label: votes[label])
