"""Signing in and out, and the daemon's state, which every page shows."""

import logging
import time

from spamd import __version__
from spamd.access.scope import OutOfScope
from spamd.access.tokens import key_of
from spamd.errors import StoreUnavailable
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.bodies import read_body
from spamd.front.http.credentials import SESSION_SECONDS, cookie_name, new_session, session_of
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.front.http.routing import ADMINISTRATORS
from spamd.journal.wording import gap_in_words
from spamd.logs import event

_MAX_TOKEN_BYTES = 8192


async def sign_in(request: Request, context: FrontContext) -> Response:
    given = bytearray()
    await read_body(request, context, given.extend, _MAX_TOKEN_BYTES)
    token = given.decode(errors="replace").strip()
    if not (scope := await request.check_token(token, request.remote)):
        event("console sign-in refused", logging.WARNING, peer=request.remote or None)
        raise HttpError(401, "that is not this daemon's token")
    if scope.role not in ADMINISTRATORS:
        raise OutOfScope(scope, "the console needs the site's token or a domain's")
    event("console sign-in", peer=request.remote or None, by=scope.actor)
    session = new_session(context.token, "" if scope.role == "site" else key_of(token))
    response = as_json({"proof": session.proof, "domain": scope.owner[1:] or None})
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    secure = request.headers.get("Origin", "").startswith("https:")
    name = cookie_name(request, context.token)
    response.set_cookie(
        name, session.cookie, SESSION_SECONDS, httponly=True, samesite="Strict", secure=secure
    )
    return response


async def sign_out(request: Request, context: FrontContext) -> Response:
    if session := session_of(request, context.token):
        await context.service.access.sign_out(session.name, session.expires)
    response = as_json({})
    response.set_cookie(cookie_name(request, context.token), "", 0)
    return response


async def overview(request: Request, context: FrontContext) -> Response:
    health, recorder = context.service.health(), context.service.recorder
    scope = request.scope
    journal: dict[str, object] = {"activity": None, "newest": None, "gaps": []}
    if not (failure := recorder.failure):
        try:
            activity, newest, gaps = await context.service.journal.state(scope)
            journal = {"activity": activity, "newest": newest, "gaps": list(map(gap_in_words, gaps[-3:]))}
        except StoreUnavailable as error:
            failure = str(error)
    ham, spam = health.lessons
    lessons = {"ham": ham, "spam": spam, "needed": context.settings.model.min_lessons}
    model = {"store_up": health.store_up, "trained": health.trained, "lessons": lessons}
    journal |= {"journal_failure": failure, "keeps_content": recorder.keeps_content}
    daemon = {"version": __version__, "now": time.time(), "shadow": context.settings.policy.shadow}
    facts = daemon | model | journal
    if scope.role != "site":  # These tell of other domains' teaching, and of the site's servers.
        facts |= {"lessons": None, "journal_failure": failure and "the journal is away"}
    return as_json(facts)
