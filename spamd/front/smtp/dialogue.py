"""aiosmtpd's command loop and STARTTLS, with our own admission, time limits, replies and reading of data.

This is the only module that relies on aiosmtpd's private members, which is why its version is pinned.
"""

import asyncio
import re
from collections import defaultdict
from typing import Any, cast

import aiosmtpd.smtp
from aiosmtpd.smtp import SMTP, TLSSetupException, syntax

from spamd.front.pacing import Deadline
from spamd.front.smtp.intake import SmtpPort
from spamd.logs import log
from spamd.wire.smtp_lines import encode

SHUTTING_DOWN = "421 4.3.2 Shutting down; try again later"

_NOT_ADMITTED = {
    "network": "554 5.7.1 Your address is not in this filter's [access] networks",
    "connections": "421 4.3.2 Too many connections; try again later",
}
_CHUNK = 64 << 10
_QUIT_SECONDS = 1.0
"""How long a client has to quit at shutdown, or to read our last reply."""
_REPLIES_PER_TURN = 32
_MAX_COMMAND = 4096
_VERBS = "DATA EHLO HELO HELP LHLO MAIL NOOP QUIT RCPT RSET STARTTLS VRFY XFORWARD"
_VERB = re.compile(rb"\A[ \t]*+([A-Za-z]++)[ \t]?")

# It searches each command for passwords twice, for debugging lines that spamd never writes.
aiosmtpd.smtp.sanitized_log = lambda *_, **__: None


class _CommandReader(asyncio.StreamReader):
    """Postfix takes blanks before a verb and a tab after it, and its proxy client passes them on."""

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        line = await super().readuntil(separator)
        return _VERB.sub(rb"\1 ", line) if line.startswith(b" ") or b"\t" in line else line


class Dialogue(SMTP):
    line_length_limit = _CHUNK
    command_size_limit = _MAX_COMMAND
    command_size_limits = defaultdict(lambda: _MAX_COMMAND)  # noqa: RUF012

    def __init__(self, port: SmtpPort, sessions: set["Dialogue"]) -> None:
        loop, tls = asyncio.get_running_loop(), port.context.prepared.certificates.server
        ident = "LMTP spamd" if port.is_lmtp else "ESMTP spamd"
        super().__init__(
            self,
            enable_SMTPUTF8=True,
            hostname=port.hostname,
            ident=ident,
            tls_context=tls,
            loop=loop,
        )
        self._smtp_methods = {verb: getattr(self, f"smtp_{verb}") for verb in _VERBS.split()}
        self.port, self._sessions = port, sessions
        self.is_winding_down = False
        self._deadline = Deadline(loop, self._timeout_cb)
        self._timeout_handle = cast(asyncio.TimerHandle, self._deadline)
        self._replies = 0
        self._last_reply = 0.0
        self.restart_message_clock()

    def __dir__(self) -> list[str]:
        # aiosmtpd inspects every member for each connection, which costs more than scoring a message.
        # This object also stands as aiosmtpd's handler, in which it thus finds no hooks.
        return []

    @property
    def is_secure(self) -> bool:
        return self._tls_protocol is not None

    @property
    def has_message(self) -> bool:
        raise NotImplementedError

    def reset(self) -> None:
        """Forget the message in progress."""
        raise NotImplementedError

    def _set_rset_state(self) -> None:
        self.reset()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if self.is_secure:
            return
        context, self.peer = self.port.context, transport.get_extra_info("peername")
        self.is_trusted = context.settings.access.trusted_networks.admit(self.peer)
        if reason := context.check_admission(self.port.front, self.peer, len(self._sessions)):
            self.hang_up(_NOT_ADMITTED[reason])
        else:
            self._sessions.add(self)

    def _cb_client_connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        reader.__class__ = _CommandReader  # aiosmtpd makes the reader itself, and splits a line at " " only.
        super()._cb_client_connected(reader, writer)

    def eof_received(self) -> bool:
        # A client that has left will send its message again, so work on it stops here.
        super().eof_received()
        return False

    def connection_lost(self, error: Exception | None) -> None:
        self._sessions.discard(self)
        self.reset()
        super().connection_lost(error)

    def restart_message_clock(self) -> None:
        self._message_due = self.loop.time() + self.port.context.settings.limits.message_seconds

    def wind_down(self) -> None:
        """Hang up if the client is idle. Shutdown calls this until the session has ended."""
        self.is_winding_down = True
        if not self.has_message and self.loop.time() - self._last_reply > _QUIT_SECONDS:
            self.hang_up(SHUTTING_DOWN)

    def hang_up(self, last_reply: str) -> None:
        transport = cast(asyncio.Transport | None, self.transport)
        self._sessions.discard(self)
        if transport:
            if not transport.is_closing():
                transport.write(encode(last_reply))
                transport.close()
            # Closing waits for ever for a client that does not read.
            self.loop.call_later(_QUIT_SECONDS, self._cut_off)
        if self._handler_coroutine:
            self._handler_coroutine.cancel()

    async def push(self, status: Any) -> None:
        transport = cast(asyncio.Transport | None, self.transport)
        if not transport or transport.is_closing():
            raise asyncio.CancelledError
        if status.startswith("421"):
            self.hang_up(status)
            raise asyncio.CancelledError
        if status.startswith('500 Error: command "'):
            status = "500 5.5.2 Command not recognized"
        transport.write(encode(status))
        self._last_reply = self._await_client()
        self._replies += 1
        if self._paused:  # type: ignore[attr-defined]
            await self._writer.drain()
        elif self._replies % _REPLIES_PER_TURN == 0:
            await asyncio.sleep(0)

    async def read_chunk(self) -> bytes:
        self._await_client()
        chunk = await self._reader.read(_CHUNK)
        if not chunk:
            raise asyncio.CancelledError
        self._deadline.suspend()
        return chunk

    def unread(self, data: bytes) -> None:
        self._reader._buffer[:0] = data  # type: ignore[attr-defined]

    async def handle_exception(self, error: Exception) -> str:
        if not isinstance(error, TLSSetupException | ConnectionError):
            log.error("SMTP session failed", exc_info=error)
        # The rest of the input may be a message, so it must not be read as commands.
        return "421 4.3.0 Internal fault in the spam filter; try again later"

    @syntax("STARTTLS", when="tls_context")
    async def smtp_STARTTLS(self, arg: str) -> None:
        if self.is_secure or self.has_message:
            await self.push("503 5.5.1 STARTTLS is out of order")
            return
        # The parent discards whatever came in the clear after this command (RFC 3207, 4.2).
        # Its 220 must not yield to the loop, or the start of the handshake would be discarded too.
        self._replies = 0
        await super().smtp_STARTTLS(arg)
        self._await_client()

    def _cut_off(self) -> None:
        if self.transport:
            cast(asyncio.Transport, self._original_transport or self.transport).abort()

    def _await_client(self) -> float:
        now = self.loop.time()
        self._deadline.set(min(now + self.port.context.settings.limits.idle_seconds, self._message_due))
        return now

    def _reset_timeout(self, duration: float | None = None) -> None:
        """aiosmtpd calls this for each command. Our time to answer does not count against the client."""
        self._deadline.suspend()

    def _timeout_cb(self) -> None:
        self.port.context.metrics.refused("timeout")
        self.hang_up("421 4.4.2 Timed out waiting for you")
