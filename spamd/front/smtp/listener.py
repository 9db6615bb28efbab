"""Accepts sessions, keeps count of them, and ends them on shutdown."""

import asyncio
import logging
import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, Self

from spamd.front.smtp.dialogue import SHUTTING_DOWN, Dialogue
from spamd.front.smtp.intake import OpenIntake, Site
from spamd.front.smtp.session import Session

_BACKLOG = 1024


class Listener:
    def __init__(self, site: Site, open_intake: OpenIntake, on_close: Callable[[], None] | None = None):
        self._site, self._open_intake, self._on_close = site, open_intake, on_close
        self._sessions: set[Dialogue] = set()

    async def serve(self, sock: socket.socket) -> Self:
        # aiosmtpd logs the commands that it does not know, and those can be lines of a message.
        logging.getLogger("mail.log").disabled = True
        loop = asyncio.get_running_loop()
        accept = partial(Session, self._site, self._open_intake, self._sessions)
        if sock.family != socket.AF_UNIX:
            self._server = await loop.create_server(accept, sock=sock, backlog=_BACKLOG)
        else:
            # Other workers may go on serving the path.
            keep: dict[str, Any] = {"cleanup_socket": False} if sys.version_info >= (3, 13) else {}
            self._server = await loop.create_unix_server(accept, sock=sock, backlog=_BACKLOG, **keep)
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
            if self._on_close:
                self._on_close()
