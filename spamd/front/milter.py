"""The milter front: the mail server shows us each message, and we answer with edits to its header.

The mail server keeps the message, and our copy is only for the checks. A fault of ours is a tempfail.
Outgoing mail, and all mail in shadow mode, goes on unscanned when it is past a limit.
"""

import contextlib
import socket
import time
from collections import Counter
from dataclasses import replace
from logging import WARNING

import msgspec

from spamd.config.schema import Settings
from spamd.core import Arrival, Fate
from spamd.front.connection import LINGER_SECONDS, PIECE_BYTES, Connection
from spamd.front.context import FrontContext, log_message
from spamd.front.listening import Front
from spamd.front.mail_listener import MailListener, Refused
from spamd.logs import event
from spamd.mail.header.values import encode_value
from spamd.mail.header.verdicts import EVERY_VERDICT, is_verdict_header
from spamd.mail.message import Message
from spamd.mail.rewrite import prefixed_subject
from spamd.metrics import Refusal
from spamd.scan.treatment import SMTP_REPLIES, Treatment
from spamd.senders.own_results import FIELD_NAME, bears_id, own_id
from spamd.service.mail import Scan
from spamd.wire import milter_packets as wire
from spamd.wire.milter_packets import Command, MilterError, Option, Terms
from spamd.wire.smtp_lines import Reply

MAX_FORGED_HEADERS = 1_000
"""Each deletion costs the mail server a search of the header. A message with more is refused."""

_TOO_LARGE = "552 5.3.4 Message too large"
_NO_ROOM = "452 4.3.1 No room for the message; try again later"
_TOO_MANY_FORGED = "552 5.3.4 Too many or too long X-Spam headers"
_TOO_MANY_RECIPIENTS = "452 4.5.3 Too many recipients"
_LOCAL_MAILERS = frozenset(("local", "virtual", "lmtp", "dovecot", "spamd-lmtp"))
"""The usual names of the transports that end in a mailbox of the site."""


async def start(sock: socket.socket, context: FrontContext) -> Front:
    return await _MilterListener("milter", context).listen(sock)


class _MilterListener(MailListener):
    async def converse(self, connection: Connection) -> None:
        session = _MilterSession(connection, self.context)
        try:
            await session.run()
        except MilterError as error:
            raise Refused("malformed", str(error)) from error
        finally:
            session.drop_message()

    def error(self, reason: Refusal | None, detail: str) -> bytes:
        return wire.ACCEPT if self.context.settings.policy.shadow else wire.TEMPFAIL

    async def prepare_refusal(self, connection: Connection) -> None:
        """Negotiate, and wait for the first event.

        Postfix takes a tempfail during the negotiation for a broken milter, and applies its default action.
        """
        packets = wire.Packets()
        connection.restart_clock(LINGER_SECONDS)
        with contextlib.suppress(MilterError, OSError):
            while data := await connection.read():
                for command, payload in packets.feed(data):
                    if command is Command.NEGOTIATE:
                        terms = replace(Terms.negotiate(payload), options=Option(0))
                        await connection.write(terms.acceptance())
                    elif command is not Command.MACROS:
                        return


class _MilterMessage:
    """What must be remembered of a message in order to edit it."""

    def __init__(self, settings: Settings, arrival: Arrival) -> None:
        limits = settings.limits
        self.arrival = arrival
        self.started = time.monotonic()
        self.content = Message(limits.spool_folder, is_arriving=True)
        self.recipients: list[str] = []
        self.known_local: set[str] = set()
        self.has_unlisted_recipients = False
        """Whether it was let past the limit of recipients."""
        self.refusal = ""
        self.has_travelled = False
        """Whether it has a Received header. The mail server does not show us its own."""
        self._room = limits.max_message_bytes
        self._unfed_header = bytearray()
        """Fields come one by one, and cost less to read together."""
        self._in_body = False
        self._forged: list[bytes] = []
        self._server_id = own_id(settings.senders)
        self._results_seen = 0
        self._forged_results: list[int] = []
        """Which of its Authentication-Results bear our id, counted from 1."""
        self._subject: bytes | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self._unfed_header or self.content.size)

    def add_header(self, name: bytes, value: bytes) -> None:
        self._unfed_header += b"%s:%s\r\n" % (name, value)
        if len(self._unfed_header) > PIECE_BYTES:
            self._feed(b"")
        lowered, name = name.lower(), name.rstrip()
        if lowered == b"received":
            self.has_travelled = True
        elif is_verdict_header(name):
            if len(self._forged) < MAX_FORGED_HEADERS and len(name) < 1000:
                self._forged.append(name)
            else:
                self.refusal = _TOO_MANY_FORGED
        elif self._server_id and lowered.rstrip() == b"authentication-results":
            self._results_seen += 1
            if len(self._forged_results) == MAX_FORGED_HEADERS:
                self.refusal = _TOO_MANY_FORGED
            elif bears_id(value, self._server_id):
                self._forged_results.append(self._results_seen)
        elif self._subject is None and lowered.rstrip() == b"subject":
            self._subject = value

    def add_body(self, chunk: bytes) -> None:
        if not self._in_body:
            self._in_body = True
            self._unfed_header += b"\r\n"
        self._feed(chunk)

    def edits(self, terms: Terms, treatment: Treatment) -> list[bytes]:
        seen: Counter[bytes] = Counter()
        edits, headers, prefix = [], treatment.headers, treatment.subject_prefix
        for name in self._forged:
            if treatment.removes.has(name):
                seen[name.lower()] += 1
                edits.append(terms.delete_header(name, seen[name.lower()]))
        edits += [terms.delete_header(FIELD_NAME.encode(), number) for number in self._forged_results]
        # Postfix renumbers after a deletion and Sendmail does not. Last first suits both.
        edits.reverse()
        if prefix and self._subject is not None:
            edits.append(terms.change_header(b"Subject", 1, prefixed_subject(self._subject, prefix).lstrip()))
        elif prefix:
            edits.append(terms.append_header(b"Subject", encode_value(prefix)))
        return edits + [terms.insert_on_top(name.encode(), value.encode()) for name, value in headers[::-1]]

    def _feed(self, body: bytes) -> None:
        data = b"".join((self._unfed_header, body))
        self._unfed_header.clear()
        self._room -= len(data)
        if self._room < 0:
            self.refusal = self.refusal or _TOO_LARGE
        elif not self.refusal:
            try:
                self.content.feed(data)
            except OSError:
                self.refusal = _NO_ROOM


class _MilterSession:
    def __init__(self, connection: Connection, context: FrontContext) -> None:
        self._connection, self._context = connection, context
        self._terms: Terms | None = None
        self._message: _MilterMessage | None = None
        # The client and its HELO hold for every message of an SMTP session. The login comes with each MAIL.
        self._peer = self._helo = self._login = self._queue_id = self._mailer = ""
        self._is_pickup = False
        self._bytes_read = 0
        """Since the last message ended."""

    async def run(self) -> None:
        packets, macros, header = wire.Packets(), Command.MACROS, Command.HEADER
        while data := await self._connection.read(long_wait=self._is_early and not packets.is_mid_packet):
            self._bytes_read += len(data)
            if self._bytes_read >= PIECE_BYTES:
                await self._context.pacer.wait(self._bytes_read)
            for command, payload in packets.feed(data):
                # Nearly all packets are these two, and most mail servers want no reply to either.
                if command is macros:
                    # Postfix repeats the queue id with every header and chunk.
                    if not (self._queue_id and payload[:1] in b"LB"):
                        self._take_macros(payload)
                elif command is header and self._terms:
                    self._current().add_header(*self._terms.read_header(payload))
                    if command not in self._terms.unanswered:
                        await self._connection.write(wire.CONTINUE)
                elif command is Command.QUIT:
                    return
                else:
                    await self._handle(command, payload)

    @property
    def _is_early(self) -> bool:
        """Before the first header. Postfix says nothing while it receives a message, however long."""
        return self._terms is not None and not (self._message and self._message.has_begun)

    async def _handle(self, command: Command, data: bytes) -> None:
        if command is Command.NEGOTIATE:
            self._terms = Terms.negotiate(data)
            self._reset()
            return await self._connection.write(self._terms.acceptance())
        if not self._terms:
            raise MilterError("a command came before the negotiation")
        reply = wire.CONTINUE
        match command:
            case Command.BODY:
                self._current().add_body(data)
            case Command.CONNECT:
                self._peer, self._helo = wire.client_address(data), ""
                self._is_pickup = wire.is_pickup(data)
            case Command.HELO:
                self._helo = wire.first_string(data)
            case Command.MAIL:
                self.drop_message()
                self._current(sender=wire.address(data))
            case Command.RCPT:
                reply = self._add_recipient(wire.address(data))
            case Command.END_OF_MESSAGE:
                self._current().add_body(data)
                reply = await self._decide(self._current(), self._terms)
                self._connection.restart_clock()
                await self._connection.write(reply)
                return self._reset()
            case Command.ABORT | Command.NEXT_CLIENT:
                self._reset()
                if command is Command.NEXT_CLIENT:
                    self._peer, self._helo, self._is_pickup = "", "", False
        if command not in self._terms.unanswered:
            await self._connection.write(reply)
        return None

    def _take_macros(self, data: bytes) -> None:
        """Their first byte names the event that follows."""
        letter = data[:1]
        if letter == b"M":
            self._login = wire.macro(data, b"auth_authen")
        elif letter == b"R":
            self._mailer = wire.macro(data, b"rcpt_mailer")
        self._queue_id = wire.macro(data, b"i")[:64] or self._queue_id

    def drop_message(self) -> None:
        if self._message:
            self._message.content.close()
        self._message = None

    def _current(self, sender: str | None = None) -> _MilterMessage:
        if not self._message:
            login, self._login = self._login, ""
            arrival = Arrival(self._peer, self._helo, sender, login=login)
            self._message = _MilterMessage(self._context.settings, arrival)
            self._connection.begin_message()
        return self._message

    def _reset(self) -> None:
        self.drop_message()
        self._queue_id = self._login = ""
        self._bytes_read = 0
        self._connection.end_message()

    def _is_outgoing(self, message: _MilterMessage) -> bool:
        # Forwarders, fetchmail and filters use sendmail too, but their mail has been somewhere before.
        is_written_here = self._is_pickup and self._helo == "localhost" and not message.has_travelled
        return bool(message.arrival.login) or is_written_here or self._context.sends_outgoing_mail(self._peer)

    def _may_refuse(self, message: _MilterMessage) -> bool:
        return not (self._context.settings.policy.shadow or self._is_outgoing(message))

    def _add_recipient(self, address: str) -> bytes:
        message, mailer, self._mailer = self._current(), self._mailer, ""
        if len(message.recipients) < self._context.settings.limits.max_recipients:
            message.recipients.append(address)
            if mailer in _LOCAL_MAILERS:
                message.known_local.add(address)
        elif self._may_refuse(message):
            self._context.metrics.refused("recipients")
            return wire.smtp_reply(_TOO_MANY_RECIPIENTS)
        else:
            message.has_unlisted_recipients = True
        return wire.CONTINUE

    async def _decide(self, message: _MilterMessage, terms: Terms) -> bytes:
        arrival = msgspec.structs.replace(
            message.arrival,
            recipients=tuple(message.recipients),
            direction="outbound" if self._is_outgoing(message) else "inbound",
            known_local=frozenset(message.known_local),
        )
        if message.refusal:
            return self._past_limit(message, arrival, terms)
        scan = await self._context.service.mail.scan(message.content, arrival, "one")
        if message.has_unlisted_recipients and arrival.direction == "outbound":
            scan = msgspec.structs.replace(scan, leaving=frozenset(arrival.recipients), reporter="")
        treatment = scan.treatment_for_all(self._context.settings)
        if refusal := SMTP_REPLIES.get(treatment.action, ""):
            self._context.metrics.stopped(treatment.action)
        result = _fate(refusal) if refusal else "tagged" if treatment.headers else "passed"
        log_message("milter", scan.verdict, self._queue_id, message.started, result, arrival)
        return self._finish(scan, refusal, message.edits(terms, treatment))

    def _past_limit(self, message: _MilterMessage, arrival: Arrival, terms: Terms) -> bytes:
        scan, refusal = self._context.service.mail.unscanned(arrival), message.refusal
        is_shadow = self._context.settings.policy.shadow
        # Not even a user may get a verdict past us by hiding it among more than we can remove.
        if self._may_refuse(message) or (refusal == _TOO_MANY_FORGED and not is_shadow):
            reason: Refusal = "spool" if refusal == _NO_ROOM else "size"
            self._context.log_refusal("milter", self._connection.peer, reason, refusal, self._queue_id)
            return self._finish(scan, refusal, [])
        event("not scanned", WARNING, front="milter", queue_id=self._queue_id or "-", cause=refusal)
        removals = [] if is_shadow else message.edits(terms, Treatment(EVERY_VERDICT))
        return self._finish(scan, "", removals)

    def _finish(self, scan: Scan, refusal: str, edits: list[bytes]) -> bytes:
        count = len(scan.recipients)
        self._context.service.mail.finished(scan, [_fate(refusal)] * count, [self._queue_id] * count)
        return wire.smtp_reply(refusal) if refusal else b"".join([*edits, wire.CONTINUE])


def _fate(refusal: str) -> Fate:
    return Reply.of(refusal).fate if refusal else "delivered"
