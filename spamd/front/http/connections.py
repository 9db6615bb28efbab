"""What aiohttp's own listener lacks: admission, a time limit on writing, and uploads that outlast shutdown.

Only clients that are being served can use up `max_connections`. At the limit, an idle or dribbling one makes
way for the newcomer. If all are busy, a few spare connections still answer the health checks.

This is the only module that relies on aiohttp's private members, which is why its version is pinned.
"""

import asyncio
import logging
import socket
import time
from http import HTTPStatus
from typing import Protocol, Self, cast

from aiohttp import StreamReader, web

from spamd.front.context import NOT_ADMITTED, FrontContext
from spamd.front.http.answers import RETRY_SOON, HttpError
from spamd.front.listening import accept
from spamd.logs import event

_BUFFER_BYTES = 64 << 10
_LINGER_SECONDS = 2.0
"""How long input is discarded after a refusal. Closing at once could make the peer lose the answer."""
_SPARE_CONNECTIONS = 16
_MONITORING = ("/healthz", "/readyz", "/metrics")
_DRIBBLE_SECONDS, _DRIBBLE_BYTES_A_SECOND = 2.0, 1 << 10
_BUSY = HttpError(503, "too many connections; try again", RETRY_SOON)


class Router(Protocol):
    async def answer(self, request: web.BaseRequest) -> web.Response: ...


class HttpListener:
    def __init__(self, context: FrontContext, router: Router, is_public: bool = False) -> None:
        """A public one admits every address, since those in [access] networks may also relay mail."""
        self.context, self._router, self._is_public = context, router, is_public
        self.connections: set[_HttpConnection] = set()
        self._spares: dict[_HttpConnection, None] = {}
        """The connections past the limit, oldest first."""
        self._waiting: dict[_HttpConnection, None] = {}
        """The others that have no request in hand, with the longest wait first."""
        self.web_server = web.Server(self._serve)
        self._closing = False
        self._all_gone = asyncio.Event()

    async def listen(self, sock: socket.socket) -> Self:
        self._server = await accept(sock, lambda: _Admission(self))
        return self

    async def close(self) -> None:
        # aiohttp's own shutdown stops reading at once, which would cut off an upload in progress.
        self._closing = True
        self._server.close()
        try:
            for connection in list(self.connections):
                if connection.body is None:
                    connection.force_close()
            if self.connections:
                await self._all_gone.wait()
        finally:
            for connection in list(self.connections):
                connection.abort()

    def admit(self, transport: asyncio.Transport) -> None:
        peer, limit = transport.get_extra_info("peername"), self.context.settings.limits.max_connections
        if not self._is_public and self.context.check_admission("http", peer, 0):
            _refuse(transport, HttpError(403, "this address may not connect; add it to [access] networks"))
        elif self._closing:
            _refuse(transport, HttpError(503, "spamd is stopping; try again", RETRY_SOON))
        else:
            has_room = len(self.connections) - len(self._spares) < limit or self._make_room()
            if len(self._spares) == _SPARE_CONNECTIONS and not has_room:
                self._drop(next(iter(self._spares)))
            connection = _HttpConnection(self)
            self.connections.add(connection)
            (self._waiting if has_room else self._spares)[connection] = None
            transport.set_protocol(connection)
            connection.connection_made(transport)

    def _make_room(self) -> bool:
        dribbling = (each for each in self.connections if each not in self._spares and each.is_dribbling())
        if unused := next(iter(self._waiting), None) or next(dribbling, None):
            self._drop(unused)
        return unused is not None

    def _drop(self, connection: "_HttpConnection") -> None:
        self.forget(connection)
        connection.send_away()

    def forget(self, connection: "_HttpConnection") -> None:
        self.connections.discard(connection)
        self._waiting.pop(connection, None)
        self._spares.pop(connection, None)
        if self._closing and not self.connections:
            self._all_gone.set()

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        connection = cast(_HttpConnection, request.protocol)
        is_spare = connection in self._spares
        self._waiting.pop(connection, None)
        connection.body, connection.began = request.content, time.monotonic()
        connection.check_framing()
        if is_spare and request.path not in _MONITORING:
            self.context.log_refusal("http", connection.peername, "connections", NOT_ADMITTED["connections"])
            response = _BUSY.answer()
        else:
            response = await self._router.answer(request)
        if self._closing or is_spare or not request.content.is_eof():
            response.force_close()
        # aiohttp writes the response in this same step of the loop, and closing a transport flushes it.
        connection.body = None
        if connection in self.connections and not is_spare:
            self._waiting[connection] = None
        return response


class _Admission(asyncio.Protocol):
    """Hands a new connection to aiohttp, or refuses it without reading a request."""

    def __init__(self, listener: HttpListener) -> None:
        self._listener = listener

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._listener.admit(cast(asyncio.Transport, transport))


def _refuse(transport: asyncio.Transport, refusal: HttpError) -> None:
    transport.write(_unasked_answer(refusal))
    transport.write_eof()
    asyncio.get_running_loop().call_later(_LINGER_SECONDS, transport.close)


def _unasked_answer(refusal: HttpError) -> bytes:
    answer = refusal.answer()
    body = cast(bytes, answer.body)
    headers = {**answer.headers, "Content-Length": len(body), "Connection": "close"}
    lines = [f"HTTP/1.1 {answer.status} {HTTPStatus(answer.status).phrase}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body


class _HttpConnection(web.RequestHandler):
    __slots__ = ("_listener", "_socket", "_write_timer", "began", "body")

    def __init__(self, listener: HttpListener) -> None:
        super().__init__(
            listener.web_server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            keepalive_timeout=listener.context.settings.limits.idle_seconds,
            read_bufsize=_BUFFER_BYTES,
            tcp_keepalive=False,
        )
        self.body: StreamReader | None = None
        """The body of the request that is being served."""
        self.began = 0.0
        """When its headers were complete."""
        self._listener = listener
        self._write_timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        super().connection_made(transport)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._cancel_write_timer()
        self._listener.forget(self)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self.check_framing()

    def check_framing(self) -> None:
        """aiohttp queues a broken chunk as the next request's error, and leaves this body waiting."""
        if self.body is not None and self._messages and not self.body.is_eof():
            self.body.set_exception(web.RequestPayloadError())

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = asyncio.get_running_loop().call_later(self.keepalive_timeout, self.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._cancel_write_timer()

    def _cancel_write_timer(self) -> None:
        if self._write_timer:
            self._write_timer.cancel()

    def is_dribbling(self) -> bool:
        if self.body is None or self.body.is_eof():
            return False
        seconds = time.monotonic() - self.began
        return seconds > _DRIBBLE_SECONDS and self.body.total_bytes < seconds * _DRIBBLE_BYTES_A_SECOND

    def send_away(self) -> None:
        """A request may be on its way, so say that it should be sent again."""
        if not (self._socket.is_closing() or self._socket.get_write_buffer_size()):
            self._socket.write(_unasked_answer(_BUSY))
        self.abort()

    def abort(self) -> None:
        self._socket.abort()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """Answer what could not be parsed. aiohttp would quote it back, and it may hold the token."""
        self._listener.context.metrics.refused("malformed")
        event("malformed HTTP request", logging.DEBUG, peer=request.remote)
        response = HttpError(status, "the request is not valid HTTP, or its headers are too large").answer()
        response.force_close()
        return response
