"""Opens sessions with the next hop, and keeps them for the next message while traffic is high."""

import asyncio
import os
import ssl
from collections import deque

import msgspec

from spamd.config.addresses import Address
from spamd.front.pacing import Pacer
from spamd.front.smtp.relay.connection import HopConnection, RelayError
from spamd.metrics import RelayFailure
from spamd.wire.smtp_lines import Reply

_HEAVY = 20
"""Messages a second from which connections are kept. An idle one ties up a server process."""
_KEPT_SECONDS = 1.0
_MESSAGES_PER_CONNECTION = 200


class RelayTarget(msgspec.Struct, frozen=True):
    address: Address
    tls: ssl.SSLContext | None = None
    """If set, no mail is sent without STARTTLS."""
    tls_name: str = ""


class NextHop:
    def __init__(self, hostname: str, lmtp_first: bool, pacer: Pacer) -> None:
        self.pacer, self._hostname = pacer, hostname
        self._greetings = ("LHLO", "EHLO", "HELO") if lmtp_first else ("EHLO", "LHLO", "HELO")
        self._loop = asyncio.get_running_loop()
        self._kept: deque[tuple[float, RelayTarget, HopConnection]] = deque()
        self._finished: deque[float] = deque(maxlen=_HEAVY)
        self._sweeper: asyncio.TimerHandle | None = None

    def reuse(self, target: RelayTarget) -> HopConnection | None:
        while self._kept:
            _, its_target, connection = self._kept.pop()
            if its_target == target and connection.is_usable:
                return connection
            connection.quit()
        return None

    def release(self, target: RelayTarget, connection: HopConnection) -> None:
        """Take back a connection whose transaction has run to its end."""
        now = self._loop.time()
        self._finished.append(now)
        connection.messages += 1
        is_heavy = len(self._finished) == _HEAVY and now - self._finished[0] < 1
        if is_heavy and connection.messages < _MESSAGES_PER_CONNECTION:
            self._kept.append((now + _KEPT_SECONDS, target, connection))
            self._sweeper = self._sweeper or self._loop.call_later(_KEPT_SECONDS, self._sweep)
        else:
            connection.quit()

    async def open(self, target: RelayTarget, due: float) -> HopConnection:
        """A new session, ready for MAIL. `due` is on the loop's clock."""
        connection = None
        try:
            async with asyncio.timeout_at(due):
                connection = await self._connect(target.address)
                connection.due = due
                _expect(await connection.reply(), "connect", "it turned the connection away")
                await self._greet(connection)
                if target.tls:
                    await self._secure(connection, target.tls, target.tls_name or target.address.host)
        except BaseException as error:
            if connection:
                connection.abort()
            if isinstance(error, TimeoutError):
                raise RelayError("timeout", "it did not answer in time") from None
            raise
        return connection

    def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
        while self._kept:
            self._kept.pop()[2].quit()

    def _sweep(self) -> None:
        while self._kept and self._kept[0][0] <= self._loop.time():
            self._kept.popleft()[2].quit()
        self._sweeper = self._loop.call_later(_KEPT_SECONDS / 4, self._sweep) if self._kept else None

    async def _connect(self, address: Address) -> HopConnection:
        try:
            if address.path:
                return (await self._loop.create_unix_connection(HopConnection, address.path))[1]
            return (await self._loop.create_connection(HopConnection, address.host, address.port))[1]
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise RelayError("connect", f"cannot connect: {cause}") from error

    async def _greet(self, connection: HopConnection) -> None:
        for verb in self._greetings:
            reply = await connection.ask(f"{verb} {self._hostname}")
            if reply.code < 500:
                break
        _expect(reply, "connect", "it refused the greeting")
        connection.is_lmtp = verb == "LHLO"
        connection.extensions = reply.extensions()

    async def _secure(self, connection: HopConnection, context: ssl.SSLContext, name: str) -> None:
        if "STARTTLS" not in connection.extensions:
            raise RelayError("tls", "it does not offer STARTTLS")
        _expect(await connection.ask("STARTTLS"), "tls", "it refused STARTTLS")
        try:
            await connection.start_tls(context, name or "localhost")
        except OSError as error:
            cause = getattr(error, "verify_message", None) or error.strerror or "it closed the connection"
            raise RelayError("tls", f"TLS failed: {cause}") from error
        await self._greet(connection)


def _expect(reply: Reply, reason: RelayFailure, problem: str) -> None:
    if not reply.accepts:
        raise RelayError(reason, f"{problem}: {reply.text[:200]}")
