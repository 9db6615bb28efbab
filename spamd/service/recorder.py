"""A worker's way into the journal. Mail never waits for it: rows are queued, and a thread writes them."""

import asyncio
import logging
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from spamd.errors import SpamdError
from spamd.filter import Filter
from spamd.journal.backlog import Backlog
from spamd.journal.carrying import carry_over
from spamd.journal.describing import Delivery, describe, domain_of
from spamd.journal.journal import Journal
from spamd.journal.rows import JournalUnavailable, Query, Row, Teachable, bare_message_id, day_of, hour_of
from spamd.journal.tidying import tidy
from spamd.logs import event, log
from spamd.metrics import Metrics
from spamd.service.repeating import every

T = TypeVar("T")

FLUSH_SECONDS = 0.25
_DESCRIBED_AT_ONCE = 16
"""Naming clues costs far less in a run of messages, whose code stays in the processor's cache."""
_FLUSH_PATIENCE, _READ_PATIENCE, _READERS = 5, 50, 4
_TIDY_SECONDS, _TIDY_PAUSE, _RETRY_SECONDS = 300, 0.05, 1
_MOST_COPIES = 5_000
"""Of one Message-ID, this many rows are looked at."""


class Recorder:
    def __init__(self, filter: Filter, journal: Journal, metrics: Metrics) -> None:
        self._filter, self.journal = filter, journal
        self.failure: str | None = None
        """Why the journal could not be written, until it can again."""
        self._fresh: list[Delivery] = []
        self._backlog = Backlog()
        self._name = secrets.token_hex(8)
        self._writing: asyncio.Task[None] | None = None
        self._readers = asyncio.Semaphore(_READERS)
        self._is_carried_over = False
        self._tidy_at = 0.0
        self._up = metrics.gauge("journal_up", "1 if every worker can write the journal.", "livemin")
        self._waiting = metrics.gauge("journal_waiting_rows", "Rows that wait to be written.", "livesum")
        self._lost = metrics.counter("journal_lost_rows", "Rows that could not be written to the journal.")
        self._up.set(1)

    @property
    def keeps_content(self) -> bool:
        settings = self._filter.settings
        return bool(settings.recent.max_messages and settings.journal.content_days and settings.journal.days)

    def add(self, delivery: Delivery) -> None:
        self._fresh.append(delivery)
        if len(self._fresh) == _DESCRIBED_AT_ONCE:
            asyncio.get_running_loop().call_soon(self._describe)

    def count_correction(self, label: str, user: str) -> None:
        now, batch = time.time(), self._backlog.open
        batch.totals[day_of(now), domain_of(user, self._filter.users), "correction", label] += 1
        batch.hours[hour_of(now), f"corrected_{label}"] += 1

    async def run(self) -> None:
        """Write and tidy until cancelled."""

        async def write() -> None:
            self._start_writing()

        await asyncio.gather(every(FLUSH_SECONDS, write), every(1, self._tidy_when_due))

    def adopt(self) -> None:
        """New limits apply at once."""
        self._tidy_at = 0.0

    async def tidy(self) -> None:
        steps = tidy(self.journal, self._filter.settings)
        while await _in_thread(lambda: next(steps, "done")) is None:
            await asyncio.sleep(_TIDY_PAUSE)

    async def flush(self) -> None:
        """Write what is queued, unless the journal keeps us waiting."""
        await asyncio.wait([self._start_writing()], timeout=_FLUSH_PATIENCE)

    async def read(self, ask: Callable[[Journal], T]) -> T:
        """Ask the journal in a thread, once it holds what this worker has just scanned."""
        if not self.failure:
            await self.flush()
        try:
            async with asyncio.timeout(_READ_PATIENCE), self._readers:
                return await _in_thread(lambda: ask(self.journal))
        except TimeoutError:
            raise JournalUnavailable(f"the journal {self.journal.name} did not answer in time") from None

    async def teachable(self, identity: str) -> Teachable | None:
        if not self.keeps_content:
            return None
        if not (found := await self.read(lambda journal: journal.teachable(identity))):
            # Another worker may have the message in its queue.
            await asyncio.sleep(2 * FLUSH_SECONDS)
            found = await self.read(lambda journal: journal.teachable(identity))
        return found

    async def answered(self, message_id: str, user: str) -> list[list[Row]]:
        """The inbound messages with this Message-ID that came for this user, or for nobody in particular.

        Each is a list of its rows for all recipients, newest first. A sender can copy another message's id,
        so the caller should also look at who sent each. While the journal is away there are none.
        """
        query = Query(message_id=bare_message_id(message_id), with_checked=True)
        messages: dict[str, list[Row]] = {}
        if query.message_id and not self.failure:
            with suppress(JournalUnavailable):
                for row in await self.read(lambda journal: journal.newest(query, _MOST_COPIES)):
                    if row.direction == "inbound":
                        messages.setdefault(row.id, []).append(row)
        return [rows for rows in messages.values() if any(row.user in (user, "") for row in rows)]

    def close(self) -> None:
        if rows := self._backlog.rows:
            event("stopped with rows that the journal could not take", logging.WARNING, rows=rows)
        self.journal.database.close()

    async def _tidy_when_due(self) -> None:
        if time.monotonic() < self._tidy_at or self.failure:
            return
        self._tidy_at = time.monotonic() + _TIDY_SECONDS
        try:
            await self.tidy()
        except SpamdError:
            self._tidy_at = time.monotonic() + 10 * _RETRY_SECONDS
        except Exception:
            log.exception("tidying the journal failed")

    def _describe(self) -> None:
        fresh, self._fresh = self._fresh, []
        for delivery in fresh:
            try:
                describe(delivery, self._filter.users, self.keeps_content, self._backlog.open)
            except Exception:
                log.exception("describing a message for the journal failed")
                self._lost.inc(len(delivery.recipients))

    def _start_writing(self) -> asyncio.Task[None]:
        self._describe()
        self._lost.inc(self._backlog.close_batch())
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write())
        return self._writing

    async def _write(self) -> None:
        backlog = self._backlog
        try:
            await self._carry_over()
            while backlog.closed:
                await self._write_oldest()
                if not backlog.closed and backlog.open.gap:
                    backlog.close_batch()
            self._note_success()
        except JournalUnavailable as error:
            if not self.failure:
                event("the journal is away; mail goes on, and its rows wait", logging.WARNING, cause=error)
            self.failure = str(error)
            self._up.set(0)
            self._waiting.set(backlog.rows)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _write_oldest(self) -> None:
        number, batch = self._backlog.closed[0]
        writing = _in_thread(lambda: self.journal.write(batch, self._name, number))
        try:
            if not (await asyncio.wait([writing], timeout=_FLUSH_PATIENCE))[0]:
                self.failure = f"the journal {self.journal.name} is slow to answer"
                self._up.set(0)
            await writing
        except JournalUnavailable:
            raise
        except Exception:
            log.exception("the journal refused a batch of rows")
            self._lost.inc(self._backlog.remove_oldest(is_lost=True))
            return
        self._backlog.remove_oldest()
        self._note_success()

    def _note_success(self) -> None:
        if self.failure:
            event("the journal is back")
            self.failure = None
            self._up.set(1)
            self._waiting.set(0)

    async def _carry_over(self) -> None:
        filter = self._filter
        if self._is_carried_over or not filter.health().store_up:
            return
        try:
            await _in_thread(lambda: carry_over(filter.store, self.journal, filter.users, self.keeps_content))
        except JournalUnavailable:
            raise
        except SpamdError:  # The store has gone meanwhile.
            return
        except Exception:
            log.exception("carrying recent mail over to the journal failed")
        self._is_carried_over = True


def _in_thread(work: Callable[[], T]) -> asyncio.Future[T]:
    """A pool would wait for its threads at exit, so a database that hangs would keep spamd from stopping."""
    result: Future[T] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)

    threading.Thread(target=run, name="journal", daemon=True).start()
    return asyncio.wrap_future(result)
