"""One client's SMTP or LMTP session: the order of commands, the limits, and the arrival of the data."""

import logging
from functools import partial

from spamd.core import Verdict
from spamd.front.connection import Connection
from spamd.front.context import log_message
from spamd.front.smtp.dialogue import SHUTTING_DOWN, Dialogue
from spamd.front.smtp.intake import OK, Envelope, Intake, OpenIntake, SmtpPort
from spamd.logs import event
from spamd.mail.message import Message
from spamd.metrics import Refusal
from spamd.wire.peers import ip_address
from spamd.wire.smtp_data import DataDecoder
from spamd.wire.smtp_lines import XFORWARD_NAMES, MailPath, Reply, parse_xforward, xforward_value

_TOO_LARGE = Reply.of("552 5.3.4 Message is larger than this filter's limit")
_NO_ROOM = Reply.of("452 4.3.1 No room to spool the message; try again later")
_NOT_SCANNED = Verdict("unscored", 0.0, "-")


class SmtpSession(Dialogue):
    def __init__(self, connection: Connection, port: SmtpPort, open_intake: OpenIntake) -> None:
        super().__init__(connection, f"220 {port.hostname} {'LMTP' if port.is_lmtp else 'ESMTP'} spamd")
        self._port, self._context, self._open_intake = port, port.context, open_intake
        self._is_trusted = port.context.settings.access.trusted_networks.admit(connection.peer)
        self._tls = port.context.prepared.certificates.server
        self._helo = ""
        self._message: tuple[Envelope, Intake] | None = None
        self._xforward: dict[str, str] = {}

    def reset(self) -> None:
        """Forget the message in progress."""
        self._close_message()
        self._xforward = {}

    async def _hello(self, hostname: str, lmtp: bool = False, extended: bool = True) -> str:
        if lmtp != self._port.is_lmtp:
            return f"500 5.5.1 This port speaks {'LMTP' if self._port.is_lmtp else 'SMTP'}"
        if not hostname:
            return self._refusal("malformed", "501 5.5.4 Give your host name")
        self.reset()
        self._helo = hostname
        *lines, last = [self._port.hostname, *self._extensions()] if extended else [self._port.hostname]
        return "".join([f"250-{line}\r\n" for line in lines]) + f"250 {last}"

    async def _start_tls(self, argument: str) -> str:
        if self.connection.is_secure or self._message:
            return "503 5.5.1 STARTTLS is out of order"
        if argument:
            return "501 Syntax: STARTTLS"
        if not self._tls:
            return "454 TLS not available"
        await self.say("220 Ready to start TLS")
        await self.connection.start_tls(self._tls)
        self.reset()
        self._helo = ""
        return ""

    async def _forward(self, argument: str) -> str:
        if not self._is_trusted:
            return "550 5.7.0 XFORWARD is only for this filter's [access] trusted_networks"
        if self._message:
            return "503 5.5.1 XFORWARD must come before MAIL"
        if not (attributes := parse_xforward(argument)):
            return self._refusal("malformed", "501 5.5.4 Syntax: XFORWARD <name>=<value> ...")
        self._xforward |= attributes
        return OK.text

    async def _mail(self, argument: str) -> str:
        front, settings = self._port.front, self._context.settings
        if self.connection.is_winding_down:
            return SHUTTING_DOWN
        if not self._helo:
            return f"503 5.5.1 Send {'LHLO' if self._port.is_lmtp else 'EHLO'} first"
        if front != "reports" and getattr(settings, front).require_tls and not self.connection.is_secure:
            return "530 5.7.0 Send STARTTLS first"
        if self._message:
            return "503 5.5.1 MAIL was already given"
        if not (sender := MailPath.parse("FROM", argument)):
            return self._refusal("malformed", "501 5.5.4 Syntax: MAIL FROM:<address>")
        if sender.declared_size > settings.limits.max_message_bytes:
            return self._refusal("size", _TOO_LARGE.text)
        envelope = Envelope(sender, self._xforward, *self._client())
        intake = self._open_intake(envelope)
        self._message = envelope, intake
        self.connection.begin_message()
        if not (reply := await intake.begin()).accepts:
            self._close_message()
        return reply.text

    async def _recipient(self, argument: str) -> str:
        if not self._message:
            return "503 5.5.1 Send MAIL first"
        envelope, intake = self._message
        if not (recipient := MailPath.parse("TO", argument)):
            return self._refusal("malformed", "501 5.5.4 Syntax: RCPT TO:<address>")
        if len(envelope.recipients) >= self._context.settings.limits.max_recipients:
            return self._refusal("recipients", "452 4.5.3 Too many recipients; send the rest apart")
        if (reply := await intake.add(recipient)).accepts:
            envelope.recipients.append(recipient)
        return reply.text

    async def _data(self, argument: str) -> str:
        if not self._message or not self._message[0].recipients:
            return "503 5.5.1 No recipient was accepted"
        if argument:
            return self._refusal("malformed", "501 5.5.4 Syntax: DATA")
        (envelope, intake), front = self._message, self._port.front
        await self.say("354 End data with <CR><LF>.<CR><LF>")
        with Message(self._context.settings.limits.spool_folder, is_arriving=True) as message:
            if refusal := await self._receive(message):
                log_message(front, _NOT_SCANNED, envelope.queue_id, envelope.started, str(refusal.code))
                intake.refused(refusal)
            replies = [refusal] * len(envelope.recipients) if refusal else await intake.finish(message)
        self.reset()
        self.connection.restart_clock()
        return _one_each(replies) if self._port.is_lmtp else _worst(replies).text

    async def _start_again(self, argument: str) -> str:
        if argument:
            return "501 Syntax: RSET"
        self.reset()
        return "250 OK"

    async def _quit(self, argument: str) -> str:
        return "501 Syntax: QUIT" if argument else "221 Bye"

    async def _help(self, argument: str) -> str:
        return f"250 Supported commands: {b' '.join(sorted(self.commands)).decode()}"

    async def _just_answer(self, argument: str, reply: str) -> str:
        return reply

    commands = {  # noqa: RUF012
        b"HELO": partial(_hello, extended=False),
        b"EHLO": _hello,
        b"LHLO": partial(_hello, lmtp=True),
        b"STARTTLS": _start_tls,
        b"XFORWARD": _forward,
        b"MAIL": _mail,
        b"RCPT": _recipient,
        b"DATA": _data,
        b"RSET": _start_again,
        b"QUIT": _quit,
        b"HELP": _help,
        b"NOOP": partial(_just_answer, reply="250 OK"),
        b"VRFY": partial(_just_answer, reply="252 2.0.0 Only RCPT can tell"),
    }

    async def _receive(self, message: Message) -> Reply | None:
        """Read up to the final dot, even if the message is already refused."""
        context, decoder, refusal = self._context, DataDecoder(), None
        limit, size = context.settings.limits.max_message_bytes, 0
        while decoder.rest is None:
            if size:
                await context.pacer.wait(size)
            if not (data := await self.connection.read()):
                raise ConnectionResetError
            chunk = decoder.feed(data)
            size += len(chunk)
            if refusal:
                continue
            try:
                if size > limit:
                    context.metrics.refused("size")
                    refusal = _TOO_LARGE
                else:
                    message.feed(chunk)
            except OSError as error:
                context.metrics.refused("spool")
                event("cannot spool", logging.ERROR, cause=error.strerror, fix="see [limits] spool_folder")
                refusal = _NO_ROOM
            if refusal:
                message.close()
        self.connection.unread(decoder.rest)
        return refusal

    def _client(self) -> tuple[str, str]:
        """The address and HELO of the client. After XFORWARD, our own peer is only passing the mail on."""
        if self._xforward:
            return ip_address(xforward_value(self._xforward, "ADDR")), xforward_value(self._xforward, "HELO")
        peer = self.connection.peer
        return ip_address(peer[0]) if isinstance(peer, tuple) else "", self._helo

    def _extensions(self) -> list[str]:
        size = f"SIZE {self._context.settings.limits.max_message_bytes}"
        offers = ["PIPELINING", size, "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES"]
        # Behind LMTP is a mail store, which sends no notices. Without DSN the client sends them itself.
        if not self._port.is_lmtp:
            offers.append("DSN")
        if self._is_trusted:
            offers.append(" ".join(("XFORWARD", *XFORWARD_NAMES)))
        if self._tls and not self.connection.is_secure:
            offers.append("STARTTLS")
        return offers

    def _refusal(self, reason: Refusal, reply: str) -> str:
        self._context.metrics.refused(reason)
        return reply

    def _close_message(self) -> None:
        if self._message:
            self._message[1].close()
            self._message = None
            self.connection.end_message()


def _worst(replies: list[Reply]) -> Reply:
    """SMTP has one reply for all recipients. Any failure wins, though a retry may then duplicate mail."""
    return min(replies, key=lambda reply: (reply.accepts, reply.code >= 500))


def _one_each(replies: list[Reply]) -> str:
    # 421 would end the session, and with it the replies for the other recipients.
    texts = (f"451 {each.text.splitlines()[-1][4:]}" if each.code == 421 else each.text for each in replies)
    return "\r\n".join(texts)
