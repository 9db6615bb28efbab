"""Finds a request's handler, and checks who asks and that a form is the page's own. No GET changes data."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from importlib.resources import files
from urllib.parse import parse_qsl, urlsplit

from spamd.errors import StoreUnavailable
from spamd.front.context import FrontContext
from spamd.front.http.credentials import equals_secret
from spamd.front.http.request import Malformed, Request
from spamd.front.http.response import Response
from spamd.front.page import changes, signing_in, views
from spamd.front.page.visits import Problem, Visit, templates
from spamd.logs import log

Handler = Callable[[Visit], Awaitable[Response]]
_FOR_ANYONE: dict[tuple[str, str], Handler] = {
    ("GET", "sign-in"): signing_in.offer,
    ("POST", "sign-in"): signing_in.sign_in,
    ("POST", "ask"): signing_in.ask_for_link,
}
_FOR_USERS: dict[tuple[str, str], Handler] = {
    ("GET", ""): views.mail,
    ("GET", "senders"): views.senders,
    ("GET", "settings"): views.settings,
    ("GET", "history"): views.history,
    ("POST", "change"): changes.change,
    ("POST", "sign-out"): signing_in.sign_out,
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "spamd",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_FORM_BYTES, _FORM_SECONDS = 16 << 10, 20
_FORM_TYPE = re.compile(r'application/x-www-form-urlencoded( *; *charset="?utf-8"?)?', re.IGNORECASE)
"""As the page's own forms are sent. One in another charset would be misread."""
_STYLE = (files(__package__) / "page.css").read_bytes()
_STALE_FORM = "That form is out of date or came from another site, so nothing was changed. Please try again."


class Router:
    def __init__(self, context: FrontContext) -> None:
        self._context = context
        # Read now, so that an upgrade on disk cannot mix new templates with a running daemon's code.
        for name in templates.list_templates():
            templates.get_template(name)

    async def answer(self, request: Request) -> Response:
        visit = Visit(request, self._context)
        try:
            response = await _answer(visit)
        except Problem as problem:
            response = visit.show("problem", problem.args[0], text=problem.args[1])
        except StoreUnavailable:
            text = "This page is not available just now. Please try again in a few minutes."
            response = visit.show("problem", 503, text=text)
        except Exception:
            log.exception("a request to the users' page failed")
            response = visit.show(
                "problem", 500, text="Something went wrong. Please tell your mail administrator."
            )
        response.headers += _HEADERS.items()
        return response


async def _answer(visit: Visit) -> Response:
    request = visit.request
    path = request.path.removeprefix(urlsplit(visit.settings.home).path).removeprefix("/")
    route = "GET" if request.method == "HEAD" else request.method, path
    if route == ("GET", "page.css"):
        return Response(_STYLE, {"Content-Type": "text/css"})
    if not (handler := _FOR_ANYONE.get(route) or _FOR_USERS.get(route)):
        raise Problem(404, "There is no such page.")
    if request.method == "POST":
        visit.form = await _read_form(request)
        if _is_from_another_site(visit):
            raise Problem(403, _STALE_FORM)
    await visit.identify()
    if route in _FOR_USERS:
        if not visit.user:
            return signing_in.ask_form(visit, 403 if request.method == "POST" else 200)
        if request.method == "POST" and not equals_secret(visit.form.get("proof", ""), visit.proof):
            raise Problem(403, _STALE_FORM)
    return await handler(visit)


def _is_from_another_site(visit: Visit) -> bool:
    """Browsers say so themselves. This also guards the forms that come before there is a session."""
    headers = visit.request.headers
    if site := headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    ours = visit.request.host.lower(), urlsplit(visit.settings.home).netloc.lower()
    return "Origin" in headers and headers["Origin"].partition("://")[2] not in ours


async def _read_form(request: Request) -> dict[str, str]:
    unreadable = Problem(400, "That form could not be read or was too long, so nothing was changed.")
    if not _FORM_TYPE.fullmatch(request.headers.get("Content-Type", "")):
        raise unreadable
    body = b""
    try:
        async with asyncio.timeout(_FORM_SECONDS):
            while piece := await request.read_piece():
                if len(body := body + piece) > _FORM_BYTES:
                    raise unreadable
        return dict(parse_qsl(body.decode().rstrip(), keep_blank_values=True))
    except (OSError, ValueError, Malformed):
        raise unreadable from None
