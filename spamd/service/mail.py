"""Scanning mail for the fronts. A scan never raises and never waits long: a fault makes it `unscored`."""

import asyncio
import time
from collections.abc import Sequence
from logging import WARNING
from typing import get_args

import msgspec

from spamd.core import Arrival, Reason, Verdict
from spamd.errors import SettingsError, StoreUnavailable
from spamd.filter import Filter
from spamd.journal.comparison import Comparison
from spamd.journal.recent import Recent
from spamd.logs import event, log
from spamd.mail.message import Message
from spamd.metrics import Metrics
from spamd.scan.judging import Judged
from spamd.senders.sent import envelope_addresses, header_addresses, read_outgoing
from spamd.service.outbox import Letter, Outbox, Sent, writers_of

_NO_IDENTITY = "0" * 32
_LAYER_SECONDS = 2.0
"""The longest that a scan waits for a user's lessons before it goes on with their marks alone."""


class Scan(msgspec.Struct, frozen=True):
    verdict: Verdict
    """For a copy that must serve all recipients."""
    by_recipient: tuple[Verdict, ...]
    letter: Letter | None = None
    """What `accepted` will remember of outgoing mail."""


class MailOperations:
    def __init__(
        self, filter: Filter, recent: Recent, comparison: Comparison, outbox: Outbox, metrics: Metrics
    ) -> None:
        self._filter, self._recent, self._comparison = filter, recent, comparison
        self._outbox, self._metrics = outbox, metrics
        self._reasons = {reason: metrics.reasons.labels(reason) for reason in get_args(Reason)}

    async def scan(
        self, message: Message, arrival: Arrival, *, explain: bool = False, record: bool = True
    ) -> Scan:
        """Judge a message that has been fed whole. Without `record` it leaves no count or recent entry."""
        if arrival.direction == "outbound":
            return await self._scan_outgoing(message, arrival)
        identity, started = _NO_IDENTITY, time.perf_counter()
        try:
            identity = message.mail.identity
            judged = await self._judge(message, arrival)
            common = judged.for_all
            if record:
                self._recent.add(judged, self._comparison.note(message.mail, common.verdict.kind))
            verdicts = tuple([each.verdict for each in judged.by_recipient[: len(arrival.recipients)]])
            scan = Scan(common.explained() if explain else common.verdict, verdicts)
            self._metrics.scoring_seconds.observe(time.perf_counter() - started)
        except Exception:
            unscored = self._fail(identity)
            scan = Scan(unscored, (unscored,) * len(arrival.recipients))
        if record:
            self._metrics.messages.labels(scan.verdict.kind).inc()
            self._reasons[scan.verdict.reason].inc()
            self._recent.count(scan.verdict.kind)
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

    async def outgoing(self, message: Message, user: str) -> Sent:
        """Count and remember a message that this user sent to those in its To and Cc."""
        if not self._filter.users.resolve(user):
            raise SettingsError("name the user who sent the message")
        self._filter.require_store()
        scan = await self._scan_outgoing(message, Arrival(direction="outbound", login=user), by_header=True)
        if scan.letter is None:
            return Sent(scan.verdict, 0, False)
        return Sent(scan.verdict, *await self._outbox.settle(scan.letter))

    async def _judge(self, message: Message, arrival: Arrival) -> Judged:
        pipeline = self._filter.pipeline
        case = pipeline.open(message.mail, arrival, message.chunks)
        if missing := {each.user for each in case.recipients if self._filter.copy.lacks(each.user)}:
            await self._fetch_layers(missing)
        judged = await pipeline.run(case)
        if case.unfinished:
            self._metrics.unfinished_checks.inc(len(case.unfinished))
        return judged

    async def _scan_outgoing(self, message: Message, arrival: Arrival, by_header: bool = False) -> Scan:
        try:
            mail, verdict = message.mail, (await self._judge(message, arrival)).for_all.verdict
            recipients = header_addresses(mail) if by_header else envelope_addresses(arrival.recipients)
            writers = writers_of(arrival, self._filter.users)
            letter = Letter(read_outgoing(mail, arrival), writers, recipients, verdict.kind == "spam")
            if letter.is_spam:
                user = writers[0] if writers else None
                event("outgoing spam", WARNING, id=verdict.identity, user=user, recipients=len(recipients))
        except Exception:
            verdict, letter = self._fail(_NO_IDENTITY), None
        self._metrics.outgoing.labels(verdict.kind).inc()
        return Scan(verdict, (verdict,) * len(arrival.recipients), letter)

    def _fail(self, identity: str) -> Verdict:
        log.exception("scan failed")
        self._metrics.scan_failures.inc()
        return Verdict("unscored", 0.0, identity)

    async def _fetch_layers(self, users: set[str]) -> None:
        if not self._filter.health().store_up:
            return
        try:
            async with asyncio.timeout(_LAYER_SECONDS):
                # Other scans may be waiting for the same layers, so a timeout must not cancel them.
                fetches = [asyncio.wrap_future(self._filter.copy.fetch(user)) for user in users]
                await asyncio.shield(asyncio.gather(*fetches))
        except (TimeoutError, StoreUnavailable):
            log.warning("personal lessons did not load in time; scoring with the shared model")
