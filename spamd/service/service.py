"""The filter as a daemon's fronts use it: calls to the store go to threads, and outcomes are counted.

`scan` never raises and never waits long: a fault makes the verdict `unscored`.
"""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from logging import WARNING
from typing import Protocol, get_args

import msgspec

from spamd.config.prepared import Prepared
from spamd.core import Arrival, Reason, Verdict
from spamd.errors import SettingsError, StoreUnavailable
from spamd.filter import Filter, Health, mildest
from spamd.journal.comparison import Comparison
from spamd.journal.recent import Recent
from spamd.logs import event, log
from spamd.mail.content import Mail
from spamd.metrics import Metrics
from spamd.senders.sent import envelope_addresses, header_addresses, read_outgoing
from spamd.service.background import Background
from spamd.service.history import HistoryOperations
from spamd.service.journal import JournalOperations
from spamd.service.lessons import LessonOperations
from spamd.service.lists import ListOperations
from spamd.service.outbox import Letter, Outbox, Sent, writers_of
from spamd.service.watches import WatchOperations

_NO_IDENTITY = "0" * 32
_LAYER_SECONDS = 2.0
"""The longest that a scan waits for a user's lessons before it goes on with their marks alone."""


class Reader(Protocol):
    """Has been fed a whole message."""

    def finish(self) -> Mail: ...


class Scan(msgspec.Struct, frozen=True):
    verdict: Verdict
    """The one verdict for all recipients: the mildest of theirs."""
    by_recipient: tuple[Verdict, ...]
    is_outgoing: bool = False
    """If so, the message must go on untouched, whatever the verdict."""
    letter: Letter | None = None
    """What `accepted` will remember of it."""


class Service:
    def __init__(self, filter: Filter, metrics: Metrics) -> None:
        self._filter, self._metrics = filter, metrics
        self.recent = Recent(filter.store, filter.settings.recent.max_messages)
        self.comparison = Comparison(
            filter.history, self.recent, metrics, lambda: filter.settings.policy.shadow
        )
        self._reasons = {reason: metrics.reasons.labels(reason) for reason in get_args(Reason)}
        self._background = Background(filter, self.recent, self.comparison, metrics)
        self._feedback_thread = ThreadPoolExecutor(1, "feedback")
        self._asking_threads = ThreadPoolExecutor(2, "asking")
        self.lessons = LessonOperations(filter, self._feedback_thread, self.recent, metrics, self.measure)
        self.history = HistoryOperations(filter, self._asking_threads)
        self.journal = JournalOperations(filter, self._asking_threads, self.recent, self.comparison)
        self.lists = ListOperations(filter, self._asking_threads)
        self.watches = WatchOperations(filter, self._asking_threads)
        self._outbox = Outbox(filter, self.recent, self.lessons)

    def adopt(self, prepared: Prepared) -> None:
        self._filter.adopt(prepared.settings, prepared.users)
        self.recent.capacity = prepared.settings.recent.max_messages

    async def run(self) -> None:
        """Do the background work until cancelled."""
        await asyncio.gather(self._background.run(), self._outbox.run())

    async def flush(self) -> None:
        """Write out the recent and outgoing mail that is still queued."""
        await self._outbox.flush()
        await self._background.flush()

    def close(self) -> None:
        self._feedback_thread.shutdown(cancel_futures=True)
        self._asking_threads.shutdown(cancel_futures=True)

    async def scan(
        self, reader: Reader, arrival: Arrival, *, explain: bool = False, record: bool = True
    ) -> Scan:
        """Score a message that has been fed whole. Without `record` it leaves no count or recent entry."""
        if arrival.direction == "outbound":
            return self._scan_outgoing(reader, arrival, arrival.recipients)
        identity = _NO_IDENTITY
        try:
            users = self._filter.users_of(arrival)
            if missing := [user for user in users if self._filter.copy.lacks(user)]:
                await self._fetch_layers(missing)
            started, mail = time.perf_counter(), reader.finish()
            identity = mail.identity
            judged, author = self._filter.examine(mail, arrival)
            common = mildest(judged)
            if record:
                other = self.comparison.note(mail, common.verdict.kind)
                self.recent.add(mail, arrival, users, judged, common, other, author)
            verdicts = tuple([each.verdict for each in judged[: len(arrival.recipients)]])
            scan = Scan(common.explained() if explain else common.verdict, verdicts)
            self._metrics.scoring_seconds.observe(time.perf_counter() - started)
        except Exception:
            unscored = self._fail(identity)
            scan = Scan(unscored, (unscored,) * len(arrival.recipients))
        if record:
            self._metrics.messages.labels(scan.verdict.kind).inc()
            self._reasons[scan.verdict.reason].inc()
            self.recent.count(scan.verdict.kind)
        return scan

    def accepted(self, scan: Scan, recipients: Sequence[str] | None = None) -> None:
        """Tell that a scanned message has gone on, to all its recipients or to these.

        Only then is outgoing mail remembered. Like `scan`, this never raises, and it never waits.
        """
        if letter := scan.letter:
            try:
                taken = letter.recipients if recipients is None else envelope_addresses(recipients)
                if taken:
                    self._outbox.add(letter._replace(recipients=taken))
            except Exception:
                log.exception("remembering outgoing mail failed")

    async def outgoing(self, reader: Reader, user: str) -> Sent:
        """Count and remember a message that this user sent to those in its To and Cc."""
        if not self.user_of(user):
            raise SettingsError("name the user who sent the message")
        self._filter.require_store()
        scan = self._scan_outgoing(reader, Arrival(direction="outbound", login=user), None)
        if scan.letter is None:
            return Sent(scan.verdict, 0, False)
        return Sent(scan.verdict, *await self._outbox.settle(scan.letter))

    def health(self) -> Health:
        return self._filter.health()

    def user_of(self, address: str) -> str:
        return self._filter.users.resolve(address)

    def measure(self) -> None:
        self._background.measure()

    def _scan_outgoing(self, reader: Reader, arrival: Arrival, envelope: Sequence[str] | None) -> Scan:
        try:
            mail = reader.finish()
            verdict = self._filter.judge(mail, arrival)[0].verdict
            recipients = header_addresses(mail) if envelope is None else envelope_addresses(envelope)
            writers = writers_of(arrival, self._filter.users)
            letter = Letter(read_outgoing(mail, arrival), writers, recipients, verdict.kind == "spam")
            if letter.is_spam:
                user = writers[0] if writers else None
                event("outgoing spam", WARNING, id=verdict.identity, user=user, recipients=len(recipients))
        except Exception:
            verdict, letter = self._fail(_NO_IDENTITY), None
        self._metrics.outgoing.labels(verdict.kind).inc()
        return Scan(verdict, (verdict,) * len(arrival.recipients), True, letter)

    def _fail(self, identity: str) -> Verdict:
        log.exception("scan failed")
        self._metrics.scan_failures.inc()
        return Verdict("unscored", 0.0, identity)

    async def _fetch_layers(self, users: list[str]) -> None:
        if not self.health().store_up:
            return
        try:
            async with asyncio.timeout(_LAYER_SECONDS):
                # Other scans may be waiting for the same layers, so a timeout must not cancel them.
                fetches = [asyncio.wrap_future(self._filter.copy.fetch(user)) for user in users]
                await asyncio.shield(asyncio.gather(*fetches))
        except (TimeoutError, StoreUnavailable):
            log.warning("personal lessons did not load in time; scoring with the shared model")
