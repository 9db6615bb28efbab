"""The fronts that speak SMTP or LMTP.

An `SmtpListener` starts an `SmtpSession` for each client. That reads commands and data, and gives each
message to an `Intake`: `proxy` scores and relays it, and `reports` learns from its attachments.
"""

import asyncio
import logging
import socket
from functools import partial
from typing import Self

from spamd.front.context import FrontContext
from spamd.front.listening import Front, accept
from spamd.front.smtp.dialogue import SHUTTING_DOWN, Dialogue
from spamd.front.smtp.intake import OpenIntake, SmtpFront, SmtpPort
from spamd.front.smtp.proxy import ProxyIntake
from spamd.front.smtp.relay.nexthop import NextHop
from spamd.front.smtp.reports import ReportIntake
from spamd.front.smtp.session import SmtpSession


class SmtpListener:
    def __init__(self, port: SmtpPort, open_intake: OpenIntake, hop: NextHop | None = None) -> None:
        self._hop = hop
        self._sessions: set[Dialogue] = set()
        self._new_session = partial(SmtpSession, port, open_intake, self._sessions)

    async def serve(self, sock: socket.socket) -> Self:
        # aiosmtpd logs the commands that it does not know, and those can be lines of a message.
        logging.getLogger("mail.log").disabled = True
        self._server = await accept(sock, self._new_session)
        return self

    async def close(self) -> None:
        self._server.close()
        try:
            while True:
                # The pause lets a connection that was accepted this instant join the others.
                await asyncio.sleep(0.02)
                if not self._sessions:
                    break
                for session in list(self._sessions):
                    session.wind_down()
        finally:
            for session in list(self._sessions):
                session.hang_up(SHUTTING_DOWN)
            if self._hop:
                self._hop.close()


async def start(sock: socket.socket, context: FrontContext, front: SmtpFront = "smtp") -> Front:
    port = SmtpPort(front, context)
    if front == "reports":
        return await SmtpListener(port, partial(ReportIntake, port)).serve(sock)
    hop = NextHop(port.hostname, port.is_lmtp, context.pacer)
    return await SmtpListener(port, partial(ProxyIntake, port, hop), hop).serve(sock)
