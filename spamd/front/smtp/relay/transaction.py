"""One message's way to the next hop: MAIL, each RCPT and the data, in step with the client.

Each step returns the next hop's own reply or raises RelayError. An acceptance is returned only for a
command or a final dot that was really sent. Nothing is repeated once any data has gone out.
"""

import asyncio
from collections.abc import Iterable

from spamd.front.smtp.intake import Envelope
from spamd.front.smtp.relay.connection import HopConnection, RelayError
from spamd.front.smtp.relay.nexthop import NextHop, RelayTarget
from spamd.wire.smtp_data import encode_data
from spamd.wire.smtp_lines import MailPath, Reply, encode, xforward_commands

_EXTENSION_OF = {
    **dict.fromkeys(("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN"),
    **{name: name for name in ("SIZE", "AUTH", "SMTPUTF8")},
    "BODY": "8BITMIME",
}
_BAD_PARAMETER = (500, 501, 502, 504, 555)


class Transaction:
    def __init__(self, hop: NextHop, target: RelayTarget, seconds: float, envelope: Envelope) -> None:
        self._hop, self._target, self._seconds = hop, target, seconds
        self._sender, self._xforward = envelope.sender, envelope.xforward
        self._recipients: list[MailPath] = []
        self._connection: HopConnection | None = None
        self._is_waiting = False
        self._clock = asyncio.get_running_loop().time

    @property
    def leads_to_mailboxes(self) -> bool:
        """Whether the next hop is a mail store, which is what speaks LMTP."""
        return bool(self._connection and self._connection.is_lmtp)

    async def begin(self) -> Reply:
        due = self._start_step()
        if kept := self._hop.reuse(self._target):
            # It may have been closed an instant ago, or have had as many messages as the server allows.
            self._connection = kept
            try:
                if (reply := await self._send_sender(kept, due)).accepts:
                    return self._end_step(reply)
            except RelayError as error:
                if error.reason == "timeout":
                    raise
            kept.quit()
        self._connection = connection = await self._hop.open(self._target, due)
        return self._end_step(await self._send_sender(connection, due))

    async def add(self, recipient: MailPath) -> Reply:
        connection = await self._resume()
        reply = await self._send_mailbox(connection, "RCPT", recipient)
        if reply.accepts:
            self._recipients.append(recipient)
        return self._end_step(reply)

    async def deliver(self, chunks: Iterable[bytes], replies: list[Reply]) -> None:
        """Add a reply for each accepted recipient. Those that came before a RelayError still hold."""
        connection = await self._resume()
        go_ahead = await connection.ask("DATA")
        if go_ahead.code == 354:
            refusal = await self._send_data(connection, chunks)
        else:
            refusal = self._end_step(go_ahead)
        if refusal:
            if refusal.code < 400:
                raise RelayError("protocol", f"it answered {refusal.code} before the end of the message")
            replies += [_checked(refusal)] * len(self._recipients)
            return
        for _ in range(len(self._recipients) if connection.is_lmtp else 1):
            connection.due = self._clock() + self._seconds
            reply = _checked(await connection.reply())
            replies += [reply] * (1 if connection.is_lmtp else len(self._recipients))
        self._end_step(reply)
        if reply.accepts:
            self._connection = None
            self._hop.release(self._target, connection)

    def close(self) -> None:
        if self._connection:
            self._connection.abort() if self._is_waiting else self._connection.quit()
            self._connection = None

    def _start_step(self) -> float:
        self._is_waiting = True
        return self._clock() + self._seconds

    def _end_step(self, reply: Reply) -> Reply:
        self._is_waiting = False
        return reply

    async def _resume(self) -> HopConnection:
        """Start a step. If the next hop timed out on a slow client, reconnect and repeat the envelope."""
        due = self._start_step()
        if self._connection and self._connection.is_usable:
            self._connection.due = due
            return self._connection
        self.close()
        self._connection = connection = await self._hop.open(self._target, due)
        reply = await self._send_sender(connection, due)
        for recipient in self._recipients:
            if reply.accepts:
                reply = await self._send_mailbox(connection, "RCPT", recipient)
        if not reply.accepts:
            raise RelayError("dropped", "it closed the connection, and then refused what it had accepted")
        return connection

    async def _send_sender(self, connection: HopConnection, due: float) -> Reply:
        connection.due = due
        unanswered = []
        for command in xforward_commands(self._xforward, connection.extensions.get("XFORWARD", ())):
            if "PIPELINING" in connection.extensions:
                unanswered.append(command)
            else:
                await connection.ask(command)
        return await self._send_mailbox(connection, "MAIL", self._sender, unanswered)

    async def _send_mailbox(
        self, connection: HopConnection, verb: str, mailbox: MailPath, optional: Iterable[str] = ()
    ) -> Reply:
        """The `optional` commands are sent first, and their replies are ignored.

        Servers take more parameters than they offer, so all are tried before any is left out.
        """
        parameters = mailbox.parameters
        if connection.takes_only_offered:
            parameters = _offered(parameters, connection)
        commands = [*optional, f"{verb} {mailbox.path}{parameters}"]
        connection.write(encode("\r\n".join(commands)))
        for _ in commands:
            reply = await connection.reply()
        if reply.code in _BAD_PARAMETER and _offered(parameters, connection) != parameters:
            connection.takes_only_offered = True
            return await self._send_mailbox(connection, verb, mailbox)
        return _checked(reply)

    async def _send_data(self, connection: HopConnection, chunks: Iterable[bytes]) -> Reply | None:
        """None if the final dot went out. Otherwise what the next hop interrupted with."""
        size = 0
        for piece, is_last in encode_data(chunks):
            if not connection.is_usable:
                return await connection.reply()
            connection.write(piece)
            if not is_last:
                size += len(piece)
                connection.due = self._clock() + self._seconds
                await connection.drain()
                await self._hop.pacer.wait(size)
        return None


def _offered(parameters: str, connection: HopConnection) -> str:
    """Drop each optional parameter whose extension the server does not offer."""
    words = parameters.split(" ")
    needs = (_EXTENSION_OF.get(word.partition("=")[0].upper()) for word in words)
    return " ".join(
        word for word, need in zip(words, needs, strict=True) if not need or need in connection.extensions
    )


def _checked(reply: Reply) -> Reply:
    # 530 asks spamd itself for TLS or a password (RFC 3207, RFC 4954). It is no verdict on the mail.
    if reply.code == 530 or 300 <= reply.code < 400:
        raise RelayError("protocol", f"it answered {reply.text[:200]}")
    return reply
