"""JSON answers. Every failure is `{"error": "one line that says what to do"}`."""

import json
from collections.abc import Mapping

from spamd.front.http.response import Response
from spamd.logs import printable

RETRY_SOON = {"Retry-After": "5"}
_HEADERS = {
    "Content-Type": "application/json",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Server": "spamd",
}


class HttpError(Exception):
    """A request that cannot be served."""

    def __init__(self, status: int, reason: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.reason, self.headers = status, printable(reason), headers

    def answer(self) -> Response:
        return as_json({"error": self.reason}, self.status, self.headers)


def as_json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    body = json.dumps(value).encode() + b"\n"
    return Response(body, {**_HEADERS, **headers} if headers else _HEADERS, status)
