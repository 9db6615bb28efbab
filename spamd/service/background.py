"""A worker's background work: following the store, expiry, held lessons and the gauges."""

import asyncio
import logging
import os
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from spamd.core import Label
from spamd.errors import SpamdError
from spamd.filter import Filter
from spamd.logs import event
from spamd.metrics import Metrics
from spamd.service.journal import JournalOperations
from spamd.service.repeating import every

_FOLLOW_SECONDS = 0.2
_EXPIRY_SECONDS = 600
_REVIEW_SECONDS = 5


class Background:
    def __init__(self, filter: Filter, journal: JournalOperations, metrics: Metrics) -> None:
        self._filter, self._journal, self._metrics = filter, journal, metrics
        self._threads = ThreadPoolExecutor(2, "background")
        self._was_up = True
        self._expire_at = 0.0

    async def run(self) -> None:
        try:
            await asyncio.gather(
                every(_FOLLOW_SECONDS, self._follow),
                every(1, self._expire),
                every(_REVIEW_SECONDS, self._review),
                every(1, self._measure_all),
                every(5, self._compare),
            )
        finally:
            self._threads.shutdown(wait=False, cancel_futures=True)

    def measure(self) -> None:
        """Bring the model's gauges up to date."""
        health, copy, metrics = self._filter.health(), self._filter.copy, self._metrics
        metrics.store_up.set(health.store_up)
        metrics.trained.set(health.trained)
        metrics.replica_lag.set(time.monotonic() - copy.matched_at)
        metrics.last_feedback.set(copy.census.last_feedback)
        for label in Label:
            metrics.lessons.labels(str(label)).set(health.lessons[label])

    async def _follow(self) -> None:
        with suppress(SpamdError):
            await asyncio.get_running_loop().run_in_executor(
                self._threads, lambda: self._filter.catch_up(gives_way=True)
            )
        if (health := self._filter.health()).store_up != self._was_up:
            self._was_up = health.store_up
            if self._was_up:
                event("the store is back")
            else:
                fallback = "scored from this worker's copy" if health.ready else "unscored"
                event(
                    f"the store is away; mail is {fallback}",
                    logging.WARNING,
                    cause=self._filter.copy.failure or self._filter.copy.refusal,
                )
            self.measure()

    async def _expire(self) -> None:
        is_due = self._filter.is_over_limit or time.monotonic() > self._expire_at
        if not (is_due and self._filter.health().store_up):
            return
        pages, loop = self._filter.expire(), asyncio.get_running_loop()
        with suppress(SpamdError):
            while (count := await loop.run_in_executor(self._threads, next, pages, None)) is not None:
                self._metrics.expired.inc(count)
            if time.monotonic() > self._expire_at:
                await loop.run_in_executor(self._threads, self._filter.tidy)
                self._expire_at = time.monotonic() + _EXPIRY_SECONDS

    async def _compare(self) -> None:
        if self._filter.settings.policy.shadow:
            with suppress(SpamdError):
                await self._journal.measure_disagreements()

    async def _review(self) -> None:
        if self._filter.health().store_up:
            with suppress(SpamdError):
                loop, releaser = asyncio.get_running_loop(), self._filter.releaser
                if released := await loop.run_in_executor(self._threads, releaser.review):
                    event("held lessons released", count=released)
                self._metrics.held_lessons.set(len(releaser.held))

    async def _measure_all(self) -> None:
        self.measure()
        self._metrics.refresh()
        self._metrics.memory.set(_resident_bytes())


def _resident_bytes() -> int:
    if sys.platform == "linux":
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
