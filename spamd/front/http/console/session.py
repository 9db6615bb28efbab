"""Signing in and out, and the daemon's state, which every page shows."""

import logging
import time

from aiohttp.web import BaseRequest, Response

from spamd import __version__
from spamd.errors import StoreUnavailable
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.bodies import read_body
from spamd.front.http.credentials import COOKIE, SESSION_SECONDS, equals_secret, new_session
from spamd.front.http.routing import Route
from spamd.journal.wording import gap_in_words
from spamd.logs import event

_MAX_TOKEN_BYTES = 8192


async def _sign_in(request: BaseRequest, context: FrontContext) -> Response:
    given = bytearray()
    await read_body(request, context, given.extend, _MAX_TOKEN_BYTES)
    if not equals_secret(given.decode(errors="replace").strip(), context.token):
        event("console sign-in refused", logging.WARNING, peer=request.remote or None)
        raise HttpError(401, "that is not this daemon's token")
    event("console sign-in", peer=request.remote or None)
    session = new_session(context.token)
    response = as_json({"proof": session.proof})
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    secure = request.headers.get("Origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, session.cookie, max_age=SESSION_SECONDS, httponly=True, samesite="Strict", secure=secure
    )
    return response


async def _sign_out(request: BaseRequest, context: FrontContext) -> Response:
    response = as_json({})
    response.del_cookie(COOKIE)
    return response


async def _overview(request: BaseRequest, context: FrontContext) -> Response:
    health, recorder = context.service.health(), context.service.recorder
    journal: dict[str, object] = {"activity": None, "newest": None, "gaps": []}
    if not (failure := recorder.failure):
        try:
            activity, newest, gaps = await context.service.journal.state()
            journal = {"activity": activity, "newest": newest, "gaps": list(map(gap_in_words, gaps[-3:]))}
        except StoreUnavailable as error:
            failure = str(error)
    ham, spam = health.lessons
    lessons = {"ham": ham, "spam": spam, "needed": context.settings.model.min_lessons}
    model = {"store_up": health.store_up, "trained": health.trained, "lessons": lessons}
    journal |= {"journal_failure": failure, "keeps_content": recorder.keeps_content}
    daemon = {"version": __version__, "now": time.time(), "shadow": context.settings.policy.shadow}
    return as_json(daemon | model | journal)


ROUTES = [
    Route("POST", "/console/sign-in", _sign_in, public=True),
    Route("POST", "/console/sign-out", _sign_out),
    Route("GET", "/console/overview", _overview),
]
