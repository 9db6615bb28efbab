"""Scanning mail for the fronts. A scan never raises and never waits long: a fault makes it `unscored`."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from logging import WARNING
from typing import get_args

import msgspec
from msgspec.structs import replace

from spamd.access.signing import claims_to_be_notice, is_notice
from spamd.checks.upstream import flags_for
from spamd.config.schema import Settings
from spamd.core import SITE, Arrival, Fate, Finding, Kind, Reason, Recipient, Verdict
from spamd.errors import SettingsError, StoreUnavailable
from spamd.filter import Filter
from spamd.journal.describing import Delivery
from spamd.journal.rows import CopyOutcome
from spamd.logs import event, log
from spamd.mail.content import Mail
from spamd.mail.files.helpers import MAX_HELPERS
from spamd.mail.message import Message
from spamd.mail.other_filters import OtherVerdict, other_verdict
from spamd.metrics import Metrics
from spamd.scan.judging import Copies, Judged
from spamd.scan.policy import decide
from spamd.scan.treatment import Treatment, treatment_of
from spamd.senders.author import Author
from spamd.senders.client import inside_client
from spamd.senders.letters import Letter
from spamd.senders.outgoing import envelope_addresses, header_addresses, read_outgoing
from spamd.service.accounts import AccountOperations, Charge
from spamd.service.outbox import Outbox, Sent
from spamd.service.recorder import Recorder
from spamd.wire.received import LOGIN_HEADER

_NO_IDENTITY = "0" * 32
_LAYER_SECONDS = 2.0
"""The longest that a scan waits for a user's lessons before it goes on with their marks alone."""
_FILE_READERS = ThreadPoolExecutor(MAX_HELPERS, "files")
"""Threads of their own, so that slow attachments delay neither lessons nor mail without files."""


class Scan(msgspec.Struct, frozen=True):
    arrival: Arrival
    verdict: Verdict
    """For a copy that must serve all recipients. Of outgoing mail, the site's verdict."""
    recipients: tuple[Recipient, ...]
    by_recipient: tuple[Verdict, ...]
    """What each one's copy carries. Like `recipients`, it is in the order of `arrival.recipients`."""
    mail: Mail | None = None
    """None unless it was judged."""
    leaving: frozenset[str] = frozenset()
    """The recipients whose copy of outgoing mail carries no verdict."""
    letter: Letter | None = None
    """What `finished` will remember of outgoing mail."""
    charge: Charge | None = None
    """What it counted against its writer's hourly limits."""
    reporter: str = ""
    """The login of a user who writes to the report addresses alone. It has to reach their front."""
    judged: Judged | None = None
    """From which the journal takes clues and features."""

    def treatments(self, settings: Settings) -> list[Treatment]:
        """One for each recipient."""
        if self.reporter:
            return [self.treatment_for_all(settings)] * len(self.recipients)
        pairs = zip(self.arrival.recipients, self.by_recipient, strict=True)
        return [treatment_of(verdict, settings, address in self.leaving) for address, verdict in pairs]

    def treatment_for_all(self, settings: Settings) -> Treatment:
        """For a front that asked for one copy."""
        if self.arrival.direction == "inbound":
            return treatment_of(self.verdict, settings)
        if self.reporter:
            untagged = treatment_of(self.verdict, settings, is_leaving=True)
            return replace(untagged, headers=((LOGIN_HEADER, self.reporter),))
        if self.leaving or not self.by_recipient:
            return treatment_of(self.verdict, settings, is_leaving=True)
        return treatment_of(self.by_recipient[0], settings)


class MailOperations:
    def __init__(
        self,
        filter: Filter,
        recorder: Recorder,
        outbox: Outbox,
        accounts: AccountOperations,
        metrics: Metrics,
        learners: Sequence[Callable[[Judged], None]],
    ) -> None:
        """Each of the `learners` is shown the inbound mail that is recorded."""
        self._learners = learners
        self._filter, self._recorder = filter, recorder
        self._outbox, self._accounts, self._metrics = outbox, accounts, metrics
        self._kinds = {kind: metrics.messages.labels(kind) for kind in get_args(Kind)}
        self._reasons = {reason: metrics.reasons.labels(reason) for reason in get_args(Reason)}
        self._compared = metrics.counter(
            "comparisons",
            "Messages delivered in shadow mode, by both filters' verdicts.",
            verdict=get_args(Kind),
            other=get_args(OtherVerdict),
        )

    async def scan(
        self,
        message: Message,
        arrival: Arrival,
        copies: Copies = "each their own",
        *,
        explain: bool = False,
        record: bool = True,
    ) -> Scan:
        """Judge a message that has been fed whole. Without `record` it is not counted."""
        if arrival.direction == "outbound":
            if self._is_report(arrival):
                return replace(self.unscanned(arrival), reporter=arrival.login)
            return await self._within_limits(await self._scan_outgoing(message, arrival, copies))
        identity, mail, started = _NO_IDENTITY, None, time.perf_counter()
        try:
            mail, identity = message.mail, message.mail.identity
            if claims_to_be_notice(mail) and (notice := await self._as_notice(mail, arrival)):
                return notice
            judged = await self._judge(message, arrival)
            for learner in self._learners if record else ():
                learner(judged)
            common, judged, count = judged.for_all, judged.as_carried(copies), len(arrival.recipients)
            verdict = common.explained() if explain else common.verdict
            verdicts = tuple([each.verdict for each in judged.by_recipient[:count]])
            recipients = tuple(judged.case.recipients[:count])
            scan = Scan(arrival, verdict, recipients, verdicts, message.mail, judged=judged)
            self._metrics.scoring_seconds.observe(time.perf_counter() - started)
        except Exception:
            scan = self._still_flagged(self._fail(arrival, identity), mail)
        if record:
            self._kinds[scan.verdict.kind].inc()
            self._reasons[scan.verdict.reason].inc()
        return scan

    def unscanned(self, arrival: Arrival, identity: str = _NO_IDENTITY) -> Scan:
        """In place of a scan, for a message that could not be judged."""
        verdict, recipients = Verdict("unscored", 0.0, identity), self._recipients(arrival)
        leaving = frozenset(arrival.recipients if arrival.direction == "outbound" else ())
        return Scan(arrival, verdict, recipients, (verdict,) * len(recipients), leaving=leaving)

    def finished(self, scan: Scan, fates: Sequence[Fate], queue_ids: Sequence[str]) -> None:
        """Tell what became of each recipient's copy, and its queue id where that is known.

        Every mail front does so once for each message. Like `scan`, this never raises, and it never waits.
        A message that names no recipient has one fate all the same.
        """
        self._record(scan, fates, queue_ids)
        if letter := scan.letter:
            try:
                pairs = zip(scan.arrival.recipients, fates, strict=True)
                if taken := envelope_addresses([address for address, fate in pairs if fate == "delivered"]):
                    self._outbox.add(letter._replace(recipients=taken))
                if scan.charge and (missed := len(fates) - fates.count("delivered")):
                    self._accounts.refund(scan.charge, missed)
            except Exception:
                log.exception("remembering outgoing mail failed")

    def checked(self, scan: Scan) -> None:
        """Record a message that was scanned but not delivered, so that it can be marked by its id."""
        count = len(scan.recipients) or 1
        self._record(scan, ["checked"] * count, [""] * count)

    def _record(self, scan: Scan, outcomes: Sequence[CopyOutcome], queue_ids: Sequence[str]) -> None:
        try:
            judged, is_shadow = scan.judged, self._filter.settings.policy.shadow
            judgements = judged.by_recipient if judged else []
            other = judged.case.other_verdict if judged else "none"
            if is_shadow and judged and scan.arrival.direction == "inbound" and "checked" not in outcomes:
                self._compared.labels(scan.verdict.kind, other).inc()
            delivery = Delivery(
                time.time(),
                scan.arrival,
                scan.recipients or [Recipient("", SITE)],
                scan.by_recipient or [judgements[0].verdict if judgements else scan.verdict],
                outcomes,
                queue_ids,
                scan.leaving,
                scan.mail,
                judged.case.author if judged else Author(),
                judgements,
                other,
                is_shadow,
                judged.case.inbound_for if judged else (),
            )
            self._recorder.add(delivery)
        except Exception:
            log.exception("recording a message failed")

    async def outgoing(self, message: Message, user: str) -> Sent:
        """Count and remember a message that this user sent to those in its To and Cc."""
        if not self._filter.users.resolve(user):
            raise SettingsError("name the user who sent the message")
        self._filter.require_store()
        arrival = Arrival(direction="outbound", login=user)
        scan = await self._scan_outgoing(message, arrival, "one", by_header=True)
        if scan.letter is None:
            return Sent(scan.verdict, 0, False)
        return Sent(scan.verdict, *await self._outbox.settle(scan.letter))

    async def _judge(self, message: Message, arrival: Arrival) -> Judged:
        if message.mail.may_have_files:
            await asyncio.get_running_loop().run_in_executor(_FILE_READERS, message.read_files)
        pipeline = self._filter.pipeline
        case = pipeline.open(message.mail, arrival, message.chunks)
        if missing := {each.user for each in case.recipients if self._filter.copy.lacks(each.user)}:
            await self._fetch_layers(missing)
        judged = await pipeline.run(case)
        if case.virus_scan:
            self._metrics.virus_scans.labels(case.virus_scan).inc()
        if case.unfinished:
            self._metrics.unfinished_checks.inc(len(case.unfinished))
        return judged

    async def _scan_outgoing(
        self, message: Message, arrival: Arrival, copies: Copies, by_header: bool = False
    ) -> Scan:
        try:
            if claims_to_be_notice(message.mail) and (notice := await self._as_notice(message.mail, arrival)):
                return notice
            mail, judged = message.mail, (await self._judge(message, arrival)).as_carried(copies)
            assert judged.for_site
            verdict = judged.for_site.verdict
            recipients = header_addresses(mail) if by_header else envelope_addresses(arrival.recipients)
            outgoing = read_outgoing(mail, arrival)
            letter = Letter.of(outgoing, arrival, recipients, verdict.kind == "spam", self._filter.users)
            if self._filter.settings.users.separate_domains:
                letter = letter.within_its_domain(self._filter.users)
            if letter.is_spam:
                user = letter.users[0] if letter.users else None
                event("outgoing spam", WARNING, id=verdict.identity, user=user, recipients=len(recipients))
            tagged = _tagged_copies(judged, copies)
            verdicts = tuple([tagged.get(address, verdict) for address in arrival.recipients])
            leaving = frozenset(arrival.recipients).difference(tagged)
            scan = Scan(
                arrival, verdict, self._recipients(arrival), verdicts, mail, leaving, letter, judged=judged
            )
        except Exception:
            scan = self._fail(arrival, _NO_IDENTITY)
        self._metrics.outgoing.labels(scan.verdict.kind).inc()
        return scan

    async def _within_limits(self, scan: Scan) -> Scan:
        """Count outgoing mail against its writer's limits, and defer it if they are reached."""
        if not (scan.letter and self._accounts.counts(scan.letter.is_spam)):
            return scan
        user = next(iter(scan.letter.users), "") or scan.arrival.peer or "localhost"
        try:
            charge = await self._accounts.charge(user, len(scan.recipients), scan.letter.is_spam)
        except Exception:
            log.exception("counting outgoing mail failed")
            return scan
        if charge or self._filter.settings.policy.shadow:
            return replace(scan, charge=charge)
        deferred = [replace(each, action="defer") for each in (scan.verdict, *scan.by_recipient)]
        return replace(scan, verdict=deferred[0], by_recipient=tuple(deferred[1:]))

    async def _as_notice(self, mail: Mail, arrival: Arrival) -> Scan | None:
        """spamd's own mail quotes spam, so it passes unread. A copy that is sent on to others does not."""
        filter, recipients = self._filter, self._recipients(arrival)
        # On its way from spamd, an alias may have given it other recipients.
        is_first_hand = not arrival.login and inside_client(arrival, filter.settings.senders.relays)
        users: set[str | None] = (
            {None} if is_first_hand or not recipients else {each.user for each in recipients}
        )
        with suppress(StoreUnavailable):
            filter.require_store()
            if len(users) == 1 and await asyncio.to_thread(is_notice, filter.store, mail, users.pop()):
                own = [Finding.settling("notice", "ham", "spamd itself sent it")]
                verdict = decide(mail.identity, 0.0, False, own, filter.settings.policy)
                return Scan(arrival, verdict, recipients, (verdict,) * len(recipients))
        return None

    def _is_report(self, arrival: Arrival) -> bool:
        """A report holds spam, and is no sign of a stolen account."""
        reports = self._filter.settings.reports
        if not (reports.listen and arrival.login and arrival.recipients):
            return False
        addresses = {each.strip().casefold() for each in (reports.spam_address, reports.ham_address) if each}
        return all(each.casefold() in addresses for each in arrival.recipients)

    def _recipients(self, arrival: Arrival) -> tuple[Recipient, ...]:
        return tuple([Recipient(each, self._filter.users.resolve(each)) for each in arrival.recipients])

    def _fail(self, arrival: Arrival, identity: str) -> Scan:
        log.exception("scan failed")
        self._metrics.scan_failures.inc()
        return self.unscanned(arrival, identity)

    def _still_flagged(self, failed: Scan, mail: Mail | None) -> Scan:
        """A fault of ours must not undo another filter's work."""
        policy = self._filter.settings.policy
        if not (flags := mail and flags_for(other_verdict(mail), policy)):
            return failed
        verdict = decide(failed.verdict.identity, 0.0, False, flags, policy)
        return replace(failed, verdict=verdict, by_recipient=(verdict,) * len(failed.recipients))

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


def _tagged_copies(judged: Judged, copies: Copies) -> dict[str, Verdict]:
    """The verdicts on outgoing mail for its local recipients, unless their copy also leaves the site."""
    pairs = zip(judged.case.recipients, judged.by_recipient, strict=True)
    local = {recipient.address: judgement.verdict for recipient, judgement in pairs}
    everyone = judged.case.arrival.recipients
    if copies != "one" or local.keys() >= set(everyone):
        return local
    # Or a customer who poses as another would only have to add a recipient elsewhere.
    verdicts = [local[each.address] for each in judged.case.inbound_for]
    forged = next((each for each in verdicts if (each.kind, each.reason) == ("spam", "impersonation")), None)
    return dict.fromkeys(everyone, forged) if forged else {}
