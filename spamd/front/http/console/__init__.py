"""The console's own routes, which may change with the page. Their errors are worded for a person."""

from functools import partial

from spamd.front.http.assets import FILES, serve_file
from spamd.front.http.console import accounts, checks, compare, mail, marks, report, session, teaching
from spamd.front.http.routing import Route


def routes() -> list[Route]:
    parts = [name for name in FILES if name.endswith((".css", ".js", ".svg"))]
    return [
        Route("GET", "/", partial(serve_file, "index.html"), public=True),
        *(Route("GET", f"/console/{name}", partial(serve_file, name), public=True) for name in parts),
        *session.ROUTES,
        *mail.ROUTES,
        *marks.ROUTES,
        *teaching.ROUTES,
        *compare.ROUTES,
        *report.ROUTES,
        *accounts.ROUTES,
        *checks.ROUTES,
    ]
