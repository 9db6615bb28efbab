"""One client's SMTP or LMTP session: the order of commands, the limits, and the arrival of the data."""

import logging

from aiosmtpd.smtp import syntax

from spamd.core import Verdict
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
    def __init__(self, port: SmtpPort, open_intake: OpenIntake, sessions: set[Dialogue]) -> None:
        super().__init__(port, sessions)
        self._open_intake = open_intake
        self._message: tuple[Envelope, Intake] | None = None
        self._xforward: dict[str, str] = {}

    @property
    def has_message(self) -> bool:
        return self._message is not None

    async def smtp_HELO(self, hostname: str) -> None:
        await self._greet(hostname, lmtp=False, extended=False)

    async def smtp_EHLO(self, hostname: str) -> None:
        await self._greet(hostname, lmtp=False)

    async def smtp_LHLO(self, hostname: str) -> None:
        await self._greet(hostname, lmtp=True)

    @syntax("VRFY <address>")
    async def smtp_VRFY(self, arg: str) -> None:
        await self.push("252 2.0.0 Only RCPT can tell")

    @syntax("XFORWARD <name>=<value> ...")
    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if not self.is_trusted:
            await self.push("550 5.7.0 XFORWARD is only for this filter's [access] trusted_networks")
        elif self._message:
            await self.push("503 5.5.1 XFORWARD must come before MAIL")
        elif attributes := parse_xforward(arg or ""):
            self._xforward |= attributes
            await self.push(OK.text)
        else:
            await self._refuse("malformed", "501 5.5.4 Syntax: XFORWARD <name>=<value> ...")

    @syntax("MAIL FROM:<address> [parameters]")
    async def smtp_MAIL(self, arg: str | None) -> None:
        front, settings = self.port.front, self.port.context.settings
        if self.is_winding_down:
            await self.push(SHUTTING_DOWN)
        elif not (self.session and self.session.host_name):
            await self.push(f"503 5.5.1 Send {'LHLO' if self.port.is_lmtp else 'EHLO'} first")
        elif front != "reports" and getattr(settings, front).require_tls and not self.is_secure:
            await self.push("530 5.7.0 Send STARTTLS first")
        elif self._message:
            await self.push("503 5.5.1 MAIL was already given")
        elif not (sender := MailPath.parse("FROM", arg or "")):
            await self._refuse("malformed", "501 5.5.4 Syntax: MAIL FROM:<address>")
        elif sender.declared_size > settings.limits.max_message_bytes:
            await self._refuse("size", _TOO_LARGE.text)
        else:
            envelope = Envelope(sender, self._xforward, *self._client(self.session.host_name))
            intake = self._open_intake(envelope)
            self._message = envelope, intake
            reply = await intake.begin()
            if not reply.accepts:
                self._close_message()
            await self.push(reply.text)

    @syntax("RCPT TO:<address> [parameters]")
    async def smtp_RCPT(self, arg: str | None) -> None:
        if not self._message:
            await self.push("503 5.5.1 Send MAIL first")
            return
        envelope, intake = self._message
        if not (recipient := MailPath.parse("TO", arg or "")):
            await self._refuse("malformed", "501 5.5.4 Syntax: RCPT TO:<address>")
        elif len(envelope.recipients) >= self.port.context.settings.limits.max_recipients:
            await self._refuse("recipients", "452 4.5.3 Too many recipients; send the rest apart")
        else:
            reply = await intake.add(recipient)
            if reply.accepts:
                envelope.recipients.append(recipient)
            await self.push(reply.text)

    @syntax("DATA")
    async def smtp_DATA(self, arg: str | None) -> None:
        if not self._message or not self._message[0].recipients:
            await self.push("503 5.5.1 No recipient was accepted")
            return
        if arg:
            await self._refuse("malformed", "501 5.5.4 Syntax: DATA")
            return
        (envelope, intake), front = self._message, self.port.front
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        with Message(self.port.context.settings.limits.spool_folder, is_arriving=True) as message:
            if refusal := await self._receive(message):
                log_message(front, _NOT_SCANNED, envelope.queue_id, envelope.started, str(refusal.code))
                intake.refused(refusal)
            replies = [refusal] * len(envelope.recipients) if refusal else await intake.finish(message)
        self.reset()
        self.restart_message_clock()
        await self.push(_one_each(replies) if self.port.is_lmtp else _worst(replies).text)

    async def _receive(self, message: Message) -> Reply | None:
        """Read up to the final dot, even if the message is already refused."""
        context, decoder, refusal = self.port.context, DataDecoder(), None
        limit, size = context.settings.limits.max_message_bytes, 0
        while decoder.rest is None:
            await context.pacer.wait(size)
            chunk = decoder.feed(await self.read_chunk())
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
        self.unread(decoder.rest)
        return refusal

    async def _greet(self, hostname: str, lmtp: bool, extended: bool = True) -> None:
        if lmtp != self.port.is_lmtp:
            await self.push(f"500 5.5.1 This port speaks {'LMTP' if self.port.is_lmtp else 'SMTP'}")
        elif not hostname or not self.session:
            await self._refuse("malformed", "501 5.5.4 Give your host name")
        else:
            self.reset()
            self.session.host_name = hostname
            *lines, last = [self.hostname, *self._extensions()] if extended else [self.hostname]
            await self.push("".join(f"250-{line}\r\n" for line in lines) + f"250 {last}")

    def _client(self, greeting: str) -> tuple[str, str]:
        """The address and HELO of the client. After XFORWARD, our own peer is only passing the mail on."""
        if self._xforward:
            return ip_address(xforward_value(self._xforward, "ADDR")), xforward_value(self._xforward, "HELO")
        return ip_address(self.peer[0]) if isinstance(self.peer, tuple) else "", greeting

    def _extensions(self) -> list[str]:
        size = f"SIZE {self.port.context.settings.limits.max_message_bytes}"
        offers = ["PIPELINING", size, "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES"]
        # Behind LMTP is a mail store, which sends no notices. Without DSN the client sends them itself.
        if not self.port.is_lmtp:
            offers.append("DSN")
        if self.is_trusted:
            offers.append(" ".join(("XFORWARD", *XFORWARD_NAMES)))
        if self.tls_context and not self.is_secure:
            offers.append("STARTTLS")
        return offers

    async def _refuse(self, reason: Refusal, reply: str) -> None:
        self.port.context.metrics.refused(reason)
        await self.push(reply)

    def reset(self) -> None:
        self._close_message()
        self._xforward = {}

    def _close_message(self) -> None:
        if self._message:
            self._message[1].close()
            self._message = None


def _worst(replies: list[Reply]) -> Reply:
    """SMTP has one reply for all recipients. Any failure wins, though a retry may then duplicate mail."""
    return min(replies, key=lambda reply: (reply.accepts, reply.code >= 500))


def _one_each(replies: list[Reply]) -> str:
    # 421 would end the session, and with it the replies for the other recipients.
    texts = (f"451 {each.text.splitlines()[-1][4:]}" if each.code == 421 else each.text for each in replies)
    return "\r\n".join(texts)
