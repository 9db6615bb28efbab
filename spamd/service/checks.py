"""The checks' weights in a daemon: counting the mail that it scans, and watching the DNS lists."""

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from logging import WARNING

from spamd.checks.blocklists import blocklist_faults
from spamd.errors import SpamdError
from spamd.filter import Filter
from spamd.learning.sightings import Sighting
from spamd.logs import event
from spamd.metrics import Metrics
from spamd.scan.judging import Judged
from spamd.scan.weights import WeighedSign
from spamd.service.operations import Operations, in_thread
from spamd.service.repeating import every

_SIGHTINGS_A_SECOND = 250
"""Every worker reads what all write, so a busier one keeps only a sample."""
_PROBE_SECONDS = 60


class CheckOperations(Operations):
    def __init__(self, filter: Filter, threads: ThreadPoolExecutor, metrics: Metrics) -> None:
        super().__init__(filter, threads)
        self._unwritten: deque[tuple[str, Sighting]] = deque(maxlen=_SIGHTINGS_A_SECOND)
        self._faults: dict[str, str] = {}
        self._questions = metrics.counter(
            "dns_questions", "Look-ups that the cache could not answer.", result=("answered", "failed")
        )
        self._left_out = metrics.gauge(
            "blocklist_left_out", "1 while a DNS list fails its test points.", "livemax", "list"
        )

    @in_thread
    def weights(self) -> list[WeighedSign]:
        return self._filter.weights()

    def count(self, judged: Judged) -> None:
        """It never waits."""
        case = judged.case
        for outcome in case.dns.outcomes():
            self._questions.labels(outcome).inc()
        if case.looked_for or (case.findings and any(finding.sign for finding in case.findings)):
            sighting = Sighting.of(case, self._filter.pipeline.class_by_model(judged))
            self._unwritten.append((case.mail.identity, sighting))

    async def run(self) -> None:
        await asyncio.gather(every(1, self._follow), every(_PROBE_SECONDS, self._probe))

    async def flush(self) -> None:
        if self._unwritten and self._filter.health().store_up:
            sightings = dict(self._unwritten)
            self._unwritten.clear()
            with suppress(SpamdError):
                await asyncio.to_thread(self._filter.sightings.store, sightings)

    async def _follow(self) -> None:
        await self.flush()
        if self._filter.health().store_up:
            with suppress(SpamdError):
                await asyncio.to_thread(self._filter.sightings.catch_up)

    async def _probe(self) -> None:
        """Scans decide for themselves whether to believe a list. This tells the postmaster."""
        faults = await blocklist_faults(self._filter.settings)
        for name in self._faults | faults:
            self._left_out.labels(name).set(bool(faults.get(name)))
        for name, fault in faults.items():
            if fault and fault != self._faults.get(name):
                event("a DNS list is left out", WARNING, list=name, cause=f"it {fault}")
            elif not fault and self._faults.get(name):
                event("a DNS list is back", list=name)
        self._faults = faults
