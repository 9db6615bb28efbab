"""Scores a message and passes it on. There is no queue: every 250 is the next hop's own.

Recipients with different verdicts get copies of their own. SMTP has one reply for all of those, which is 250
only if each was taken. If a later copy fails, the client sends the message again, and some get it twice.
"""

import logging
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from spamd.core import Arrival
from spamd.front.context import log_message
from spamd.front.smtp.intake import FAULT, Envelope, Intake, SmtpPort
from spamd.front.smtp.relay.connection import RelayError
from spamd.front.smtp.relay.nexthop import NextHop, RelayTarget
from spamd.front.smtp.relay.transaction import Transaction
from spamd.logs import event, log
from spamd.mail.message import Message
from spamd.scan.judging import Copies
from spamd.scan.treatment import SMTP_REPLIES, Treatment
from spamd.senders.client import is_inside
from spamd.service.mail import Scan
from spamd.wire.peers import parse_ip
from spamd.wire.received import local_submission, queued_submission, unqueued_submission
from spamd.wire.smtp_lines import MailPath, Reply

_UNREACHABLE = Reply.of("451 4.4.1 The server behind the spam filter is unavailable; try again later")


class ProxyIntake(Intake):
    def __init__(self, port: SmtpPort, hop: NextHop, envelope: Envelope) -> None:
        self._port, self._hop, self._envelope = port, hop, envelope
        self._context = context = port.context
        self._settings = settings = context.settings
        section = settings.proxy(port.front)
        assert section.relay, "the settings refuse a proxy without a next hop"
        tls = context.prepared.certificates.relay.get(port.front)
        self._target = RelayTarget(section.relay, tls, section.relay_tls_name)
        self._transaction = self._new_transaction()
        self._failure: Reply | None = None
        """Once the relay has failed, this is the reply to the message's remaining commands."""

    async def begin(self) -> Reply:
        return await self._step(self._transaction.begin)

    async def add(self, recipient: MailPath) -> Reply:
        return await self._step(lambda: self._transaction.add(recipient))

    async def finish(self, message: Message) -> list[Reply]:
        envelope, arrival = self._envelope, self._arrival(message)
        copies: Copies = "each their own" if self._port.is_lmtp else "by verdict"
        scan = await self._context.service.mail.scan(message, arrival, copies)
        answered: dict[int, Reply] = {}
        result = "abandoned"
        try:
            await self._relay_copies(message, scan.treatments(self._settings), answered)
            result = "/".join(sorted({str(reply.code) for reply in answered.values()}))
        finally:
            replies = [answered.get(position, FAULT) for position in range(len(envelope.recipients))]
            self._tell_service(scan, replies)
            queue_id = envelope.queue_id or replies[0].queue_id
            log_message(self._port.front, scan.verdict, queue_id, envelope.started, result, arrival)
        return replies

    def refused(self, reply: Reply) -> None:
        scan = self._context.service.mail.unscanned(self._envelope.arrival())
        self._tell_service(scan, [reply] * len(scan.recipients))

    def close(self) -> None:
        self._transaction.close()

    def _tell_service(self, scan: Scan, replies: list[Reply]) -> None:
        queue_ids = [self._envelope.queue_id or reply.queue_id or "" for reply in replies]
        self._context.service.mail.finished(scan, [reply.fate for reply in replies], queue_ids)

    def _arrival(self, message: Message) -> Arrival:
        envelope, arrival = self._envelope, self._envelope.arrival()
        # Without XFORWARD from a trusted peer, the top of the header may be the sender's own work.
        if not envelope.xforward:
            return replace(arrival, peer="") if self._would_pass_for_a_sender(envelope.peer) else arrival
        is_remote = envelope.xforward.get("SOURCE") == "REMOTE"
        if envelope.queue_id:
            submission = queued_submission(next(message.chunks()), envelope.queue_id, is_remote)
        elif envelope.xforward == {"SOURCE": "LOCAL"}:
            submission = local_submission(next(message.chunks()))
        else:
            submission = unqueued_submission(next(message.chunks()), envelope.peer, is_remote)
        if submission or self._context.sends_outgoing_mail(envelope.peer):
            local = frozenset(arrival.recipients if self._transaction.leads_to_mailboxes else ())
            login = submission.login if submission else ""
            return replace(arrival, direction="outbound", login=login, known_local=local)
        return arrival

    def _would_pass_for_a_sender(self, peer: str) -> bool:
        """Whether our peer is the site's own mail server, on a public address not named as a relay."""
        if not (address := parse_ip(peer)) or is_inside(address) or address in self._settings.senders.relays:
            return False
        return address in self._settings.access.trusted_networks

    async def _relay_copies(
        self, message: Message, treatments: list[Treatment], replies: dict[int, Reply]
    ) -> None:
        """Fill in each recipient's reply by their position, as soon as it is known."""
        copies: dict[Treatment, list[int]] = {}
        for position, treatment in enumerate(treatments):
            copies.setdefault(treatment, []).append(position)
        stopped = {treatment.action for treatment in copies if self._is_stopped(treatment)}
        for action in stopped:
            self._context.metrics.stopped(action)
        deferral: Reply | None = None
        for treatment, positions in copies.items():
            if treatment.action in stopped:
                replies |= dict.fromkeys(positions, Reply.of(SMTP_REPLIES[treatment.action]))
            elif deferral:
                replies |= dict.fromkeys(positions, deferral)
            else:
                if len(copies) > 1:
                    replies |= await self._begin_copy(positions)
                if accepted := [position for position in positions if position not in replies]:
                    answers = await self._relay(message, treatment, len(accepted))
                    replies.update(zip(accepted, answers, strict=True))
            # An SMTP client will now send all of it again, so each further copy would be a duplicate.
            if not self._port.is_lmtp:
                deferral = next((each for each in replies.values() if each.fate == "deferred"), None)

    def _is_stopped(self, treatment: Treatment) -> bool:
        # Rejecting mail that is already queued would bounce it to a sender who is probably forged.
        # An LMTP client has always queued the message, even if it gives no queue id.
        is_queued = self._envelope.queue_id or self._port.is_lmtp
        return treatment.action == "defer" or (treatment.action == "reject" and not is_queued)

    async def _begin_copy(self, positions: list[int]) -> dict[int, Reply]:
        """Open a new transaction for these recipients alone. The result has those who were refused."""
        self._transaction.close()
        self._transaction = self._new_transaction()
        if not (opening := await self.begin()).accepts:
            return dict.fromkeys(positions, opening)
        replies = {position: await self.add(self._envelope.recipients[position]) for position in positions}
        return {position: reply for position, reply in replies.items() if not reply.accepts}

    async def _relay(self, message: Message, treatment: Treatment, recipients: int) -> list[Reply]:
        """Send the message to the recipients of the open transaction."""
        replies: list[Reply] = []
        if not self._failure:
            started = time.perf_counter()
            try:
                await self._transaction.deliver(treatment.apply(message.chunks()), replies)
                self._context.metrics.relay_seconds.observe(time.perf_counter() - started)
            except Exception as error:
                self._fail(error)
        return replies + [self._failure or FAULT] * (recipients - len(replies))

    def _new_transaction(self) -> Transaction:
        return Transaction(self._hop, self._target, self._settings.limits.relay_seconds, self._envelope)

    async def _step(self, step: Callable[[], Awaitable[Reply]]) -> Reply:
        try:
            return self._failure or await step()
        except Exception as error:
            return self._fail(error)

    def _fail(self, error: Exception) -> Reply:
        self._transaction.close()
        if isinstance(error, RelayError):
            self._context.metrics.relay_failed(error.reason)
            event("relay failed", logging.WARNING, next_hop=self._target.address, cause=str(error))
            self._failure = _UNREACHABLE
        else:
            log.error("relaying failed", exc_info=error)
            self._failure = FAULT
        return self._failure
