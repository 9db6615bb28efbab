"""The public routes. `openapi.json` describes them."""

import re
import time
from functools import partial

from spamd.core import Label
from spamd.front.context import FrontContext, log_message
from spamd.front.http import journal, lists
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.assets import serve_file
from spamd.front.http.bodies import read_lesson, read_message
from spamd.front.http.parameters import LABELS, allow_only, arrival_of, learner_of, switch, user_of
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.front.http.routing import ANY_TOKEN, ID_IN_PATH, OWNERS, Route
from spamd.mail.message import Message

_ID = re.compile(r"[0-9a-f]{32}")


async def _classify(request: Request, context: FrontContext) -> Response:
    started = time.monotonic()
    allow_only(request, "user", "explain", "client", "helo", "sender")
    arrival, explain = arrival_of(request), switch(request, "explain")
    with Message(context.settings.limits.spool_folder) as message:
        await read_message(request, context, message)
        # What a user or a domain makes up must not move the checks' weights for everyone.
        is_counted = request.scope.role in ("site", "scan")
        scan = await context.service.mail.scan(message, arrival, explain=explain, record=is_counted)
    context.service.mail.checked(scan)
    log_message("http", scan.verdict, None, started, "200", arrival)
    return as_json(scan.verdict.as_json())


def _learner(request: Request) -> tuple[str, bool]:
    allow_only(request, "user", "personal")
    return learner_of(request)


async def _teach(label: Label | None, request: Request, context: FrontContext) -> Response:
    user, is_personal = _learner(request)
    mail = await read_lesson(request, context)
    source = "hook" if request.headers.get("User-Agent", "").startswith("spamd-report") else "http"
    taught = await context.service.lessons.teach(mail, label, user, source, is_personal, request.scope)
    return as_json({"result": taught.outcome})


async def _mark(label: Label | None, request: Request, context: FrontContext) -> Response:
    user, is_personal = _learner(request)
    identity = ID_IN_PATH.findall(request.path)[0].lower()
    taught = (
        await context.service.lessons.teach_recent(identity, label, user, "http", is_personal, request.scope)
        if _ID.fullmatch(identity)
        else None
    )
    if taught is None:
        raise HttpError(404, "no recent message has this id; send the message itself to /v1/feedback/")
    return as_json({"result": taught.outcome})


async def _outgoing(request: Request, context: FrontContext) -> Response:
    allow_only(request, "user")
    if not (user := user_of(request)):
        raise HttpError(400, "outgoing mail needs the user who sent it; add user=NAME")
    with Message(context.settings.limits.spool_folder) as message:
        await read_message(request, context, message)
        return as_json((await context.service.mail.outgoing(message, user)).as_json())


async def _metrics(request: Request, context: FrontContext) -> Response:
    context.service.measure()
    exposition = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return Response(context.metrics.render(), exposition)


async def _health(request: Request, context: FrontContext) -> Response:
    return as_json({"status": "ok"})


async def _readiness(request: Request, context: FrontContext) -> Response:
    health = context.service.health()
    state = {"ready": health.ready, "store_up": health.store_up, "trained": health.trained}
    return as_json(state, 200 if health.ready else 503)


ROUTES = [
    Route("POST", "/v1/classify", _classify, ANY_TOKEN),
    *(
        Route("POST", f"/v1/feedback/{word}", partial(_teach, label), OWNERS)
        for word, label in LABELS.items()
    ),
    *(
        Route("POST", f"/v1/messages/{{id}}/{word}", partial(_mark, label), OWNERS)
        for word, label in LABELS.items()
    ),
    Route("POST", "/v1/outgoing", _outgoing, OWNERS),
    *lists.ROUTES,
    *journal.ROUTES,
    Route("GET", "/metrics", _metrics, public=True),
    Route("GET", "/healthz", _health, public=True),
    Route("GET", "/readyz", _readiness, public=True),
    Route("GET", "/openapi.json", partial(serve_file, "openapi.json"), public=True),
]
