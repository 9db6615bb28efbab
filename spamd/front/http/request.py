"""A request as the routes see it. `httptools` does the parsing."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Self
from urllib.parse import parse_qsl, unquote

import httptools
from multidict import CIMultiDict, MultiDict

from spamd.access.scope import Scope
from spamd.config.users import Users
from spamd.front.connection import PIECE_BYTES, Connection

_MAX_HEADERS, _MAX_LINE = 128, 8190 + len("\r\n")
_PARSER_ERRORS = httptools.HttpParserError, httptools.HttpParserUpgrade


class Malformed(Exception):
    """The client does not speak HTTP, or its headers are too large."""


class Request:
    """A context manager. Its parser lives until the `with` block ends."""

    path: str
    query: MultiDict[str]
    content_length: int
    """`read_head` sets these three. The length of a chunked body is given as 0."""
    scope: Scope
    users: Users
    """The API's router sets these two for a route that needs a token."""
    check_token: Callable[[str, str], Awaitable[Scope | None]]
    """It sets this for the others. It takes a token and the client's address."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.peer = connection.peer
        self.remote = self.peer[0] if isinstance(self.peer, tuple) else ""
        self.headers: CIMultiDict[str] = CIMultiDict()
        self.method = ""
        """Empty until the head is complete."""
        self.is_whole = self.keeps_alive = self._is_holding_back = False
        self.body_bytes = 0
        self._target = b""
        self._pieces: list[bytes] = []
        self._framing_bytes = 0
        """What has been read since the last piece of the body."""

    async def read_head(self) -> bool:
        """False if the client has left instead. Going by lines leaves the next request unread."""
        for _ in range(_MAX_HEADERS + 2):  # With the request line and the blank line.
            if not (line := await self._connection.read_line(_MAX_LINE)):
                return False
            if not line.endswith(b"\n"):
                break
            # spamd changes to no other protocol, and the parser would skip the body of a request to do so.
            if line[:8].lower() != b"upgrade:":
                self._feed(line)
            if self.method:
                return True
        raise Malformed

    async def read_piece(self) -> bytes:
        """The next piece of the body, or nothing once it is whole."""
        if self._is_holding_back:
            self._is_holding_back = False
            await self._connection.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while not (self._pieces or self.is_whole):
            left = self.content_length - self.body_bytes if self.content_length else PIECE_BYTES
            if not (data := await self._connection.read(min(left, PIECE_BYTES))):
                raise ConnectionResetError
            self._framing_bytes += len(data)
            self._feed(data)
            if self._framing_bytes > 2 * PIECE_BYTES:
                raise Malformed
        piece, self._pieces = b"".join(self._pieces), []
        return piece

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "").partition(";")[0].strip().lower()

    @property
    def host(self) -> str:
        return self.headers.get("Host", "")

    @cached_property
    def cookies(self) -> dict[str, str]:
        """Python's own parser would drop them all for one odd cookie of another program on this host."""
        pairs = [each.partition("=") for each in ";".join(self.headers.getall("Cookie", ())).split(";")]
        return {name.strip(): value.strip().strip('"') for name, _, value in pairs}

    def __enter__(self) -> Self:
        self._parser = httptools.HttpRequestParser(self)
        return self

    def __exit__(self, *_: object) -> None:
        del self._parser  # It refers back to this request.

    def _feed(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except _PARSER_ERRORS:
            if not self.is_whole or self.method == "CONNECT":
                raise Malformed from None
            self.keeps_alive = False  # Only what came after this request is at fault, so it is answered.

    # The parser calls the rest.

    def on_message_begin(self) -> None:
        if self.is_whole:
            raise Malformed  # Another request came with the end of a chunked body. It has to be sent again.

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.method:  # Otherwise it is a trailer, which must not pass for a header.
            self.headers.add(name.decode(), value.decode("utf-8", "surrogateescape").rstrip(" \t"))

    def on_headers_complete(self) -> None:
        target, parser = httptools.parse_url(self._target), self._parser
        self.path = unquote((target.path or b"/").decode(errors="replace"))
        self.query = MultiDict(parse_qsl(target.query.decode(errors="replace"), True) if target.query else ())
        self.content_length = int(self.headers.get("Content-Length", 0))
        self.keeps_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        # RFC 9110 section 10.1.1: such a client sends the body only when it is asked to.
        self._is_holding_back = (
            self.headers.get("Expect", "").lower() == "100-continue" and parser.get_http_version() == "1.1"
        )
        self.method = parser.get_method().decode()

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self.body_bytes += len(piece)
        self._framing_bytes = 0

    def on_message_complete(self) -> None:
        self.is_whole = True
