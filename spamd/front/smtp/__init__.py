"""The fronts that speak SMTP or LMTP.

An `SmtpListener` starts an `SmtpSession` for each client. That reads commands and data, and gives each
message to an `Intake`: `proxy` scores and relays it, and `reports` learns from its attachments.
"""

import asyncio
import socket
from functools import partial

from spamd.front.connection import Connection
from spamd.front.context import FrontContext
from spamd.front.listening import Front
from spamd.front.mail_listener import MailListener
from spamd.front.smtp.dialogue import SHUTTING_DOWN
from spamd.front.smtp.intake import OpenIntake, SmtpFront, SmtpPort
from spamd.front.smtp.proxy import ProxyIntake
from spamd.front.smtp.relay.nexthop import NextHop
from spamd.front.smtp.reports import ReportIntake
from spamd.front.smtp.session import SmtpSession
from spamd.metrics import Refusal
from spamd.wire.smtp_lines import encode

_ERRORS: dict[Refusal | None, str] = {
    "network": "554 5.7.1 Your address is not in this filter's [access] networks",
    "connections": "421 4.3.2 Too many connections; try again later",
    "timeout": "421 4.4.2 Timed out waiting for you",
    "malformed": "502 5.5.1 Too many unrecognized commands, goodbye.",
    None: "421 4.3.0 Internal fault in the spam filter; try again later",
}


class SmtpListener(MailListener):
    quit_seconds, linger_seconds = 1.0, 0

    def __init__(self, port: SmtpPort, open_intake: OpenIntake, hop: NextHop | None = None) -> None:
        super().__init__(port.front, port.context)
        self._port, self._open_intake, self._hop = port, open_intake, hop

    async def converse(self, connection: Connection) -> None:
        # A client that has left will send its message again, so work on it stops there.
        connection.on_leaving = self.connections[connection].cancel
        session = SmtpSession(connection, self._port, self._open_intake)
        try:
            await session.run()
        except asyncio.CancelledError:
            connection.say_at_once(encode(SHUTTING_DOWN))
            raise
        finally:
            session.reset()

    def error(self, reason: Refusal | None, detail: str) -> bytes:
        return encode(_ERRORS[reason])

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            if self._hop:
                self._hop.close()


async def start(sock: socket.socket, context: FrontContext, front: SmtpFront = "smtp") -> Front:
    port = SmtpPort(front, context)
    if front == "reports":
        return await SmtpListener(port, partial(ReportIntake, port)).listen(sock)
    hop = NextHop(port.hostname, port.is_lmtp, context.pacer)
    return await SmtpListener(port, partial(ProxyIntake, port, hop), hop).listen(sock)
