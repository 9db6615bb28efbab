"""Report addresses: mail that a signed-in user forwards as an attachment becomes that user's lesson.

The login comes from Postfix's own Received header, as `wire.received` explains.
"""

import asyncio
import logging
from collections import Counter

from spamd.core import Label
from spamd.errors import StoreUnavailable
from spamd.front.smtp.intake import OK, Envelope, Intake, SmtpPort
from spamd.logs import event
from spamd.mail.message import Message
from spamd.mail.saved.attached import attached_messages
from spamd.wire.received import queued_submission
from spamd.wire.smtp_lines import MailPath, Reply

_MAX_ATTACHED = 1_000

_UNKNOWN = Reply.of("550 5.1.1 This is not a report address")
_UNPROVEN = Reply.of("550 5.7.1 Reports are taken only from users who sign in to this site's mail server")
_BOTH = Reply.of("550 5.7.1 Send a report to the spam address or to the ham address, not to both")
_NOTHING = Reply.of("550 5.6.0 Nothing was learned: forward the message as an attachment, not inline")
_TOO_MANY = Reply.of(f"552 5.3.4 Only the first {_MAX_ATTACHED} attached messages were learned")
_STORE_AWAY = Reply.of("451 4.3.0 The spam filter's store is away; try again later")


def signed_in_user(start: bytes, queue_id: str | None) -> str | None:
    """The SASL login under which Postfix queued the message that starts with these bytes."""
    submission = queued_submission(start, queue_id) if queue_id else None
    return submission.login if submission and submission.login else None


class ReportIntake(Intake):
    def __init__(self, port: SmtpPort, envelope: Envelope) -> None:
        self._context, self._envelope = port.context, envelope
        self._labels: set[Label] = set()

    async def add(self, recipient: MailPath) -> Reply:
        settings = self._context.settings.reports
        for label, address in (Label.SPAM, settings.spam_address), (Label.HAM, settings.ham_address):
            if address and address.strip().casefold() == recipient.address.casefold():
                self._labels.add(label)
                return OK
        return _UNKNOWN

    async def finish(self, message: Message) -> list[Reply]:
        queue_id = self._envelope.queue_id
        user = signed_in_user(next(message.chunks()), queue_id)
        # A login that maps to no one would teach with the weight of the whole site.
        if not user or not self._context.service.user_of(user):
            reply = _UNPROVEN
        elif len(self._labels) > 1:
            reply = _BOTH
        else:
            reply = await self._teach(message, self._labels.pop(), user)
        level = logging.INFO if reply.accepts else logging.WARNING
        event("report", level, queue_id=queue_id or "-", user=user, result=reply.text)
        return [reply] * len(self._envelope.recipients)

    async def _teach(self, message: Message, label: Label, user: str) -> Reply:
        attached, outcomes = attached_messages(message.chunks()), Counter[str]()
        # A thread, because one attachment can be as large as the whole message.
        while mail := await asyncio.to_thread(lambda: next(attached, None)):
            if outcomes.total() == _MAX_ATTACHED:
                return _TOO_MANY
            try:
                taught = await self._context.service.lessons.teach(mail, label, user, "report")
                outcomes[taught.outcome] += 1
            except StoreUnavailable:
                return _STORE_AWAY
        summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
        return Reply.of(f"250 2.0.0 {summary} as {label}") if outcomes else _NOTHING
