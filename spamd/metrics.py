"""The daemon's Prometheus series. Every label value comes from a fixed list, never from mail."""

import itertools
import os
from collections.abc import Callable
from typing import Literal, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from spamd import __version__, logs
from spamd.core import Action, Kind, Label, Reason
from spamd.kernels import which_code_runs

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""Set before prometheus_client is imported, this variable makes workers share their series."""

RelayFailure = Literal["connect", "timeout", "dropped", "tls", "protocol"]
Refusal = Literal[
    "spam", "size", "network", "connections", "recipients", "timeout", "malformed", "spool", "check"
]
_FEEDBACK = [
    *((label, result) for label in ("ham", "spam") for result in ("learned", "relabelled", "renewed")),
    *((label, result) for label in ("ham", "spam", "forget") for result in ("unchanged", "unavailable")),
    ("forget", "forgotten"),
]


class Metrics:
    def __init__(self, mend_files: Callable[[], None] = lambda: None) -> None:
        """`mend_files` brings back the files that workers share, should they be deleted."""
        self._mend_files, self._drops_counted = mend_files, 0
        self._registry = CollectorRegistry()
        self.messages = self.counter("messages", "Messages scanned.", verdict=get_args(Kind))
        self.reasons = self.counter("reasons", "What verdicts came from.", reason=get_args(Reason))
        self.outgoing = self.counter(
            "outgoing_messages", "Mail that users sent, by what the model made of it.", verdict=get_args(Kind)
        )
        self.outgoing_limits = self.counter(
            "outgoing_limits", "Messages that took a user to an hourly limit, or were past it."
        )
        self.refusals = self.counter("refusals", "Requests that spamd refused.", reason=get_args(Refusal))
        self.unfinished_checks = self.counter("unfinished_checks", "Checks that failed or were late.")
        self.virus_scans = self.counter(
            "virus_scans", "What clamd made of messages.", result=("clean", "virus", "too_large", "failed")
        )
        self.relay_failures = self.counter(
            "relay_failures",
            "Times that the next hop gave no usable answer.",
            reason=get_args(RelayFailure),
        )
        self.corrections = self.counter(
            "corrections", "Lessons that contradict a spam or ham verdict.", label=("ham", "spam")
        )
        self.feedback = Counter(
            "spamd_feedback", "Feedback received.", ["label", "result"], registry=self._registry
        )
        for pair in _FEEDBACK:
            self.feedback.labels(*pair)
        self.scan_failures = self.counter("scan_failures", "Messages left unscored by an internal fault.")
        self.expired = self.counter("expired_lessons", "Lessons that expired.")
        self.scoring_seconds = self._histogram("scoring", "Time to parse and score a message.", 0.00025)
        self.relay_seconds = self._histogram("relay", "Time for the next hop to take a message.", 0.002)
        self.store_up = self.gauge("store_up", "1 if every worker reaches the store.", "livemin")
        self.replica_lag = self.gauge(
            "replica_lag_seconds",
            "Time since the stalest worker last matched the store.",
            "livemax",
        )
        self.trained = self.gauge("trained", "1 if there are enough lessons to score mail.", "livemin")
        self.last_feedback = self.gauge(
            "last_feedback_timestamp_seconds", "When the newest lesson was taught.", "livemax"
        )
        self.lessons = self.gauge("lessons", "Lessons in the ledger.", "livemax", "label")
        for label in Label:
            self.lessons.labels(str(label))
        self.held_lessons = self.gauge("held_lessons", "Lessons that wait for others to agree.", "livemax")
        self.workers = self.gauge("workers", "Workers that are running.", "livesum")
        self.workers.set(1)
        self.memory = self.gauge("resident_memory_bytes", "Memory held by the workers.", "livesum")
        self._dropped_lines = self.counter("dropped_log_lines", "Log lines that nobody took in time.")
        build = self.gauge("build_info", "The running version.", "livemax", "version", "kernels")
        build.labels(__version__, which_code_runs()).set(1)

    def refresh(self) -> None:
        self._mend_files()
        dropped = logs.output.dropped
        self._dropped_lines.inc(dropped - self._drops_counted)
        self._drops_counted = dropped

    def refused(self, reason: Refusal) -> None:
        self.refusals.labels(reason).inc()

    def stopped(self, action: Action) -> None:
        """Count a message that its verdict had rejected or deferred."""
        self.refused("spam" if action == "reject" else "check")

    def relay_failed(self, reason: RelayFailure) -> None:
        self.relay_failures.labels(reason).inc()

    def render(self) -> bytes:
        """The text exposition, summed over workers."""
        self.refresh()
        if SHARED_FOLDER not in os.environ:
            return generate_latest(self._registry)
        summed = CollectorRegistry()
        multiprocess.MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
        return generate_latest(summed)

    def counter(self, name: str, meaning: str, **labels: tuple[str, ...]) -> Counter:
        """It starts at 0 for every combination of the labels' values."""
        counter = Counter(f"spamd_{name}", meaning, list(labels), registry=self._registry)
        for values in itertools.product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter

    def _histogram(self, name: str, meaning: str, smallest: float) -> Histogram:
        buckets = [smallest * 2**step for step in range(14)]
        return Histogram(f"spamd_{name}_seconds", meaning, buckets=buckets, registry=self._registry)

    def gauge(
        self, name: str, meaning: str, mode: Literal["livemin", "livemax", "livesum"], *labels: str
    ) -> Gauge:
        return Gauge(f"spamd_{name}", meaning, labels, registry=self._registry, multiprocess_mode=mode)
