"""What a route answers with, and its bytes."""

import time
from collections.abc import Mapping
from email.utils import formatdate
from functools import lru_cache
from http import HTTPStatus
from http.cookies import SimpleCookie
from typing import Any


class Response:
    def __init__(self, body: bytes, headers: Mapping[str, str], status: int = 200) -> None:
        self.body, self.status = body, status
        self.headers = list(headers.items())

    def set_cookie(self, name: str, value: str, seconds: int, path: str = "/", **guards: Any) -> None:
        """With 0 seconds the browser deletes it."""
        cookie = SimpleCookie({name: value})[name]
        cookie.update({"max-age": str(seconds), "path": path, **guards})
        self.headers.append(("Set-Cookie", cookie.OutputString()))

    def encode(self, is_last: bool = True, with_body: bool = True) -> bytes:
        lines = [_opening(self.status, int(time.time())), *map(": ".join, self.headers)]
        lines.append(f"Content-Length: {len(self.body)}")
        if is_last:
            lines.append("Connection: close")
        if not "".join(lines[1:]).isprintable():
            raise ValueError("a header holds a control character")
        return "\r\n".join([*lines, "", ""]).encode() + (self.body if with_body else b"")


@lru_cache(maxsize=8)
def _opening(status: int, second: int) -> str:
    return f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nDate: {formatdate(second, usegmt=True)}"
