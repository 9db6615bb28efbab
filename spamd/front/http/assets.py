"""Serves the files in `static`, under a policy that lets a page load nothing from elsewhere."""

from importlib.resources import files

from spamd.front.context import FrontContext
from spamd.front.http.request import Request
from spamd.front.http.response import Response

# Read once, so that an upgrade on disk cannot mix new files with a running daemon's routes.
FILES = {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir() if file.is_file()}

_TYPES = {
    "css": "text/css; charset=utf-8",
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
    "json": "application/json",
    "svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "spamd",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


async def serve_file(name: str, request: Request, context: FrontContext) -> Response:
    return Response(FILES[name], _HEADERS | {"Content-Type": _TYPES[name.rpartition(".")[2]]})
