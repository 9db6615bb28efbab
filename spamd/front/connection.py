"""One client's connection, as every front reads and writes it: in pieces, and with a limit on each wait."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Callable
from typing import cast

from spamd.front.context import FrontContext
from spamd.front.waiting import Waiter

PIECE_BYTES = 64 << 10
LINGER_SECONDS = 2.0
_MOST_UNREAD = 2 * PIECE_BYTES
"""Past it, the socket is not read until the front has caught up."""
_FLUSH_SECONDS = 1.0
"""How long a peer has to take our last bytes, before its connection is cut."""


class Connection(asyncio.Protocol):
    """Allows the peer [limits] idle_seconds for each wait, and message_seconds for a whole message.

    A message's time runs from the connection's start or the last finished message. Nothing else restarts it,
    so a peer cannot stay by sending a byte or a harmless command now and then. Past either limit, reading
    and writing raise TimeoutError.
    """

    peer: object
    """The host and port, or for a Unix socket a path."""
    _socket: asyncio.Transport
    _transport: asyncio.Transport
    """The socket itself, or TLS on top of it."""

    def __init__(self, context: FrontContext, on_open: Callable[["Connection"], None]) -> None:
        self.on_leaving: Callable[[], object] | None = None
        """If set, it is called once the peer stops sending. Otherwise the peer can still be answered."""
        self.is_mid_reply = False
        """While set, a failure closes without an error text, which the client would take for mail."""
        self.has_message = self.is_winding_down = False
        self._context, self._on_open = context, on_open
        self._loop = asyncio.get_running_loop()
        self._waiter = Waiter(self._loop)
        self._unread = bytearray()
        self._paused: asyncio.Transport | None = None
        """The transport that was told to stop reading. STARTTLS may replace `_transport` meanwhile."""
        self._has_said_all = self._has_input_ended = self._is_broken = False
        self._is_full = False
        """Whether the peer must read before more can be written."""
        self._idle_since, self._quit_seconds = self._loop.time(), 0.0
        self.restart_clock()

    @property
    def is_secure(self) -> bool:
        return self._transport is not self._socket

    def restart_clock(self, seconds: float | None = None) -> None:
        """Allow this long, or else message_seconds, for all that follows."""
        self._due = self._loop.time() + (seconds or self._context.settings.limits.message_seconds)

    def begin_message(self) -> None:
        """From here to `end_message`, a shutdown waits for this connection."""
        self.has_message = True

    def end_message(self) -> None:
        if self.has_message:
            self.has_message, self._idle_since = False, self._loop.time()

    def wind_down(self, quit_seconds: float) -> None:
        """spamd is stopping. The input now ends once the peer has been without a message for this long."""
        self.is_winding_down, self._quit_seconds = True, quit_seconds
        self._waiter.wake()
        if not self.has_message:  # It may be stuck elsewhere: in a TLS handshake, or not taking our replies.
            self._loop.call_later(quit_seconds + _FLUSH_SECONDS, self._socket.abort)

    async def read(self, most: int = PIECE_BYTES, long_wait: bool = False) -> bytes:
        """Some bytes, or none at the end. `long_wait` allows message_seconds, not idle_seconds."""
        while self._may_read():
            if self._unread:
                return self._take(most)
            if not await self._more_input(long_wait):
                break
        return b""

    async def read_line(self, most: int) -> bytes:
        """Up to and with the next LF, or the first `most` bytes of a longer line. At the end, nothing."""
        while self._may_read():
            if end := self._unread.find(b"\n", 0, most) + 1:
                return self._take(end)
            if len(self._unread) >= most:
                return self._take(most)
            if not await self._more_input():
                break
        return b""

    def unread(self, data: bytes) -> None:
        """Put back bytes that belong to the next read."""
        self._unread[:0] = data

    async def write(self, data: bytes) -> None:
        if self._is_gone():
            raise ConnectionResetError
        self._transport.write(data)
        while self._is_full:
            await self._waiter.until(self._end_of_wait())
            if self._is_broken:
                raise ConnectionResetError

    async def write_last(self, data: bytes, linger_seconds: float = LINGER_SECONDS) -> None:
        """Write the last reply, and then discard input for a while.

        Closing with unread input resets the connection, and the peer might never see the reply.
        """
        with contextlib.suppress(OSError):
            self.begin_message()
            self.restart_clock()
            self._has_said_all = True
            await self.write(data)
            if linger_seconds and not self._is_gone():
                self._transport.write_eof()
                self.end_message()
                self.restart_clock(linger_seconds)
                while await self.read():
                    pass

    def say_at_once(self, data: bytes) -> None:
        """Write a last word without waiting, unless it would land in the middle of a reply."""
        if not (self._is_gone() or self._is_full or self._has_said_all):
            self._transport.write(data)

    async def start_tls(self, context: ssl.SSLContext) -> None:
        # RFC 3207, 4.2: nothing that came in the clear may pass for a command inside TLS.
        self._take(len(self._unread))
        try:
            async with asyncio.timeout_at(self._end_of_wait()):
                secured = await self._loop.start_tls(self._socket, self, context, server_side=True)
        except OSError as error:
            raise ConnectionResetError from error
        self._transport = cast(asyncio.Transport, secured)

    def close(self) -> None:
        self.on_leaving = None
        self._waiter.close()
        self._transport.close()
        if self._is_full or self.is_secure:  # Closing would wait for ever for a peer that does not read.
            self._loop.call_later(_FLUSH_SECONDS, self._socket.abort)

    def _may_read(self) -> bool:
        now = self._loop.time()
        if self.is_winding_down and not self.has_message and now >= self._idle_since + self._quit_seconds:
            return False
        if now > self._due:
            raise TimeoutError
        return True

    async def _more_input(self, long_wait: bool = False) -> bool:
        """Wait until there may be more. False if there never will be."""
        if self._is_broken:
            raise ConnectionResetError
        if self._has_input_ended:
            if self.has_message and (self._is_gone() or self._was_reset()):
                raise ConnectionResetError
            return False
        if self.is_winding_down and not self.has_message:
            with contextlib.suppress(TimeoutError):
                await self._waiter.until(self._idle_since + self._quit_seconds)
        else:
            await self._waiter.until(self._due if long_wait else self._end_of_wait())
        return True

    def _is_gone(self) -> bool:
        """The socket knows of a failed write a turn of the event loop before we or TLS are told."""
        return self._is_broken or self._socket.is_closing()

    def _was_reset(self) -> bool:
        """uvloop 0.21 reports a reset that comes right behind data as an orderly end."""
        return bool(self._socket.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR))

    def _end_of_wait(self) -> float:
        return min(self._due, self._loop.time() + self._context.settings.limits.idle_seconds)

    def _take(self, most: int) -> bytes:
        data = bytes(self._unread[:most])
        del self._unread[:most]
        if self._paused and len(self._unread) < PIECE_BYTES:
            paused, self._paused = self._paused, None
            if not paused.is_closing():
                paused.resume_reading()
        return data

    # The event loop calls the rest.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = self._transport = cast(asyncio.Transport, transport)
        self.peer = transport.get_extra_info("peername")
        if self.peer is None:  # It has reset the connection already, so [access] cannot be checked.
            self._socket.abort()
            return
        # With no high-water mark, a write that has returned is with the kernel and survives the close.
        self._socket.set_write_buffer_limits(0)
        self._on_open(self)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > _MOST_UNREAD and not self._paused:
            self._paused = self._transport
            self._paused.pause_reading()
        if not self._is_full:
            self._waiter.wake()

    def eof_received(self) -> bool:
        """Returns whether the connection stays open for our answer."""
        if self.on_leaving or self.is_secure:
            self.connection_lost(None)  # The event loop would call it only once the peer has read all.
            return False
        self._has_input_ended = True
        self._waiter.wake()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_broken = True
        self._waiter.wake()
        if self.on_leaving:
            self.on_leaving()

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        self._waiter.wake()
