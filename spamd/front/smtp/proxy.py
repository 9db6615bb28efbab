"""Scores a message and passes it on. There is no queue: every 250 is the next hop's own."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from spamd.core import Arrival, Verdict
from spamd.front.context import log_message
from spamd.front.smtp.intake import FAULT, Envelope, Intake, SmtpPort
from spamd.front.smtp.relay.connection import RelayError
from spamd.front.smtp.relay.nexthop import NextHop, RelayTarget
from spamd.front.smtp.relay.transaction import Transaction
from spamd.logs import event, log
from spamd.mail.message import Message
from spamd.scan.treatment import SMTP_REPLIES, Treatment, treatment_of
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
        scan = await self._context.service.mail.scan(message, arrival)
        queue_id, result = envelope.queue_id, "abandoned"
        try:
            verdicts: tuple[Verdict, ...] = scan.by_recipient if self._port.is_lmtp else (scan.verdict,)
            treatments = [treatment_of(verdict, arrival, self._settings.policy) for verdict in verdicts]
            if len(set(treatments)) > 1:
                replies = await self._relay_each_treatment(message, treatments)
            else:
                replies = await self._relay(message, treatments[0], len(envelope.recipients))
            taken = [
                address for address, reply in zip(arrival.recipients, replies, strict=True) if reply.accepts
            ]
            self._context.service.mail.accepted(scan, taken)
            queue_id = queue_id or replies[0].queue_id
            result = "/".join(sorted({str(reply.code) for reply in replies}))
            return replies
        finally:
            log_message(self._port.front, scan.verdict, queue_id, envelope.started, result, arrival)

    def close(self) -> None:
        self._transaction.close()

    def _arrival(self, message: Message) -> Arrival:
        envelope = self._envelope
        recipients = tuple(recipient.address for recipient in envelope.recipients)
        arrival = Arrival(envelope.peer, envelope.helo, envelope.sender.address, recipients)
        # Without XFORWARD from a trusted peer, the top of the header may be the sender's own work.
        if not envelope.xforward:
            return arrival
        if envelope.queue_id:
            submission = queued_submission(next(message.chunks()), envelope.queue_id)
        elif envelope.xforward == {"SOURCE": "LOCAL"}:
            submission = local_submission(next(message.chunks()))
        else:
            submission = unqueued_submission(next(message.chunks()), envelope.peer)
        if submission or self._context.sends_outgoing_mail(envelope.peer):
            return replace(arrival, direction="outbound", login=submission.login if submission else "")
        return arrival

    async def _relay(self, message: Message, treatment: Treatment, recipients: int) -> list[Reply]:
        """Send the message to the recipients of the open transaction."""
        # Rejecting mail that is already queued would bounce it to a sender who is probably forged.
        # An LMTP client has always queued the message, even if it gives no queue id.
        is_queued = self._envelope.queue_id or self._port.is_lmtp
        if treatment.action == "defer" or (treatment.action == "reject" and not is_queued):
            self._context.metrics.stopped(treatment.action)
            return [Reply.of(SMTP_REPLIES[treatment.action])] * recipients
        replies: list[Reply] = []
        if not self._failure:
            started = time.perf_counter()
            try:
                await self._transaction.deliver(treatment.apply(message.chunks()), replies)
                self._context.metrics.relay_seconds.observe(time.perf_counter() - started)
            except Exception as error:
                self._fail(error)
        return replies + [self._failure or FAULT] * (recipients - len(replies))

    async def _relay_each_treatment(self, message: Message, treatments: list[Treatment]) -> list[Reply]:
        """Recipients who get different headers need transactions of their own."""
        groups: dict[Treatment, list[int]] = {}
        for position, treatment in enumerate(treatments):
            groups.setdefault(treatment, []).append(position)
        replies: dict[int, Reply] = {}
        for treatment, positions in groups.items():
            self._transaction.close()
            self._transaction = self._new_transaction()
            opening = await self.begin()
            for position in positions:
                recipient = self._envelope.recipients[position]
                replies[position] = await self.add(recipient) if opening.accepts else opening
            if accepted := [position for position in positions if replies[position].accepts]:
                outcomes = await self._relay(message, treatment, len(accepted))
                replies.update(zip(accepted, outcomes, strict=True))
        return [replies[position] for position in range(len(treatments))]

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
