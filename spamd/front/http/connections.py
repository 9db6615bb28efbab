"""Serves one request after another on each connection, and decides who makes way when there are too many.

Only clients that are being served can use up `max_connections`. At the limit, an idle or dribbling one makes
way for the newcomer. If all are busy, a few spare connections still answer the health checks.
"""

import asyncio
import logging
import time
from typing import Protocol

from spamd.front.connection import Connection
from spamd.front.context import NOT_ADMITTED, FrontContext
from spamd.front.http.answers import RETRY_SOON, HttpError
from spamd.front.http.request import Malformed, Request
from spamd.front.http.response import Response
from spamd.front.listening import Listener
from spamd.logs import event

_UPLOAD_LINGER_SECONDS = 10.0
"""How long a refused upload may go on. Many clients read the answer only when they have sent it all."""
_SPARE_CONNECTIONS = 16
_MONITORING = ("/healthz", "/readyz", "/metrics")
_DRIBBLE_SECONDS, _DRIBBLE_BYTES_A_SECOND = 2.0, 1 << 10
_BUSY = HttpError(503, "too many connections; try again", RETRY_SOON)
_OUTSIDER = HttpError(403, "this address may not connect; add it to [access] networks")
_MALFORMED = HttpError(400, "the request is not valid HTTP, or its headers are too large")


class Router(Protocol):
    async def answer(self, request: Request) -> Response: ...


class HttpListener(Listener):
    def __init__(self, context: FrontContext, router: Router, is_public: bool = False) -> None:
        """A public one admits every address, since those in [access] networks may also relay mail."""
        super().__init__("http", context)
        self._router, self._is_public = router, is_public
        self._busy: dict[Connection, tuple[Request, float]] = {}
        """The connections that have a request in hand, and since when."""
        self._waiting: dict[Connection, None] = {}
        """The others within the limit, with the longest wait first."""
        self._spares: dict[Connection, None] = {}
        """The connections past the limit, oldest first."""

    async def serve(self, connection: Connection) -> None:
        if not self._is_public and self.context.check_admission("http", connection.peer, 0):
            await connection.write_last(_OUTSIDER.answer().encode())
            return
        self._admit(connection)
        try:
            while await self._serve_request(connection):
                await asyncio.sleep(0)  # A client that sends requests ahead must not keep the event loop.
        finally:
            self._forget(connection)

    async def _serve_request(self, connection: Connection) -> bool:
        """Returns whether another may follow."""
        limits = self.context.settings.limits
        connection.restart_clock(limits.idle_seconds)
        with Request(connection) as request:
            try:
                if not await request.read_head():
                    return False
            except Malformed:
                self.context.metrics.refused("malformed")
                event("malformed HTTP request", logging.DEBUG, peer=request.remote)
                await connection.write_last(_MALFORMED.answer().encode())
                return False
            connection.begin_message()
            connection.restart_clock()
            response = await self._answer(request, connection)
        is_last = connection.is_winding_down or connection in self._spares
        is_last |= not (request.keeps_alive and request.is_whole)
        answer = response.encode(is_last, with_body=request.method != "HEAD")
        if is_last:
            await connection.write_last(answer, 0 if request.is_whole else _UPLOAD_LINGER_SECONDS)
        else:
            connection.restart_clock()
            await connection.write(answer)
            connection.end_message()
        return not is_last

    async def _answer(self, request: Request, connection: Connection) -> Response:
        if connection in self._spares:
            if request.path in _MONITORING:
                return await self._router.answer(request)
            self.context.log_refusal("http", connection.peer, "connections", NOT_ADMITTED["connections"])
            return _BUSY.answer()
        del self._waiting[connection]
        self._busy[connection] = request, time.monotonic()
        response = await self._router.answer(request)
        del self._busy[connection]
        self._waiting[connection] = None
        return response

    def _admit(self, connection: Connection) -> None:
        has_room = len(self._busy) + len(self._waiting) < self.context.settings.limits.max_connections
        if has_room or self._make_room():
            self._waiting[connection] = None
        else:
            if len(self._spares) == _SPARE_CONNECTIONS:
                self._send_away(next(iter(self._spares)))
            self._spares[connection] = None

    def _make_room(self) -> bool:
        """False if every connection is in real use."""
        dribbling = (each for each, work in self._busy.items() if _is_dribbling(*work))
        if unused := next(iter(self._waiting), None) or next(dribbling, None):
            self._send_away(unused)
        return unused is not None

    def _send_away(self, connection: Connection) -> None:
        """A request may be on its way, so say that it should be sent again."""
        connection.say_at_once(_BUSY.answer().encode())
        self._forget(connection)
        self.connections[connection].cancel()

    def _forget(self, connection: Connection) -> None:
        for group in self._busy, self._waiting, self._spares:
            group.pop(connection, None)


def _is_dribbling(request: Request, began: float) -> bool:
    seconds = time.monotonic() - began
    is_slow = seconds > _DRIBBLE_SECONDS and request.body_bytes < seconds * _DRIBBLE_BYTES_A_SECOND
    return is_slow and not request.is_whole
