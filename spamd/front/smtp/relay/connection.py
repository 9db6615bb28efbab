"""One connection to the next hop: commands out, replies in, and a deadline on every wait."""

import asyncio
import ssl
from collections import deque
from typing import cast

from spamd.front.waiting import Waiter
from spamd.metrics import RelayFailure
from spamd.wire.smtp_lines import Reply, ReplyParser, encode

_MAX_UNREAD_REPLIES = 200_000


class RelayError(Exception):
    """The next hop gave no usable answer."""

    def __init__(self, reason: RelayFailure, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class HopConnection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.is_lmtp = False
        self.extensions: dict[str, list[str]] = {}
        self.takes_only_offered = False
        """It has refused a parameter of an extension that it does not offer."""
        self.messages = 0
        self.due = 0.0
        """When the wait for a reply or for room to write must end, on the loop's clock."""
        self._loop = asyncio.get_running_loop()
        self._waiter = Waiter(self._loop)
        self._parser = ReplyParser()
        self._replies: deque[Reply] = deque()
        self._failure: tuple[RelayFailure, str] | None = None
        self._is_full = False

    @property
    def is_usable(self) -> bool:
        """Open, and with no reply that we did not ask for, such as the 421 that ends an idle session."""
        return not (self._failure or self._replies)

    def write(self, data: bytes) -> None:
        if not self._failure and not self._transport.is_closing():
            self._transport.write(data)

    async def drain(self) -> None:
        while self._is_full and self.is_usable:
            await self._wait()

    async def reply(self) -> Reply:
        while not self._replies:
            if self._failure:
                raise RelayError(*self._failure)
            await self._wait()
        return self._replies.popleft()

    async def ask(self, command: str) -> Reply:
        self.write(encode(command))
        return await self.reply()

    async def start_tls(self, context: ssl.SSLContext, name: str) -> None:
        # RFC 3207, 4.2: nothing that came in the clear may pass for a reply inside TLS.
        self._parser = ReplyParser()
        self._replies.clear()
        transport = await self._loop.start_tls(self._transport, self, context, server_hostname=name)
        self._transport = cast(asyncio.Transport, transport)

    def quit(self) -> None:
        """Leave between commands."""
        self.write(b"QUIT\r\n")
        self._fail("dropped", "the session is over", politely=True)

    def abort(self) -> None:
        """Leave at any point. The next hop discards a message that lacks its final dot."""
        self._fail("dropped", "the session is over")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._replies += self._parser.feed(data)
        except ValueError as error:
            self._fail("protocol", str(error))
        if len(self._replies) > _MAX_UNREAD_REPLIES:
            self._fail("protocol", "it keeps talking out of turn")
        self._waiter.wake()

    def eof_received(self) -> None:
        self._fail("dropped", "it closed the connection")

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail("dropped", "it closed the connection")

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        self._waiter.wake()

    async def _wait(self) -> None:
        try:
            await self._waiter.until(self.due)
        except TimeoutError:
            self._fail("timeout", "it did not answer in time")

    def _fail(self, reason: RelayFailure, detail: str, politely: bool = False) -> None:
        if not self._failure:
            self._failure = reason, detail
            self._transport.close() if politely else self._transport.abort()
            self._waiter.close()
