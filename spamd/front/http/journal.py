"""The API's routes into the journal."""

import math

from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.parameters import allow_only, moment, whole_number
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.front.http.routing import ADMINISTRATORS, OWNERS, Route
from spamd.journal.report import Report, Span
from spamd.journal.tracing import FILTERS, query_of, typed_domain
from spamd.journal.wording import facts_of

_MOST_ROWS = 10_000


async def _trace(request: Request, context: FrontContext) -> Response:
    allow_only(request, *FILTERS, "since", "until", "limit")
    if not 1 <= (most := whole_number(request, "limit", 100)) <= _MOST_ROWS:
        raise HttpError(400, f"limit must be from 1 to {_MOST_ROWS}")
    # A query turns an unescaped + into a space, which none of these holds.
    typed = {name: request.query[name].strip().replace(" ", "+") for name in FILTERS if name in request.query}
    span = moment(request, "since", -math.inf), moment(request, "until", math.inf)
    query = query_of(typed, context.prepared.users, *span)
    rows, gaps = await context.service.journal.trace(query, most + 1, request.scope)
    found = {"rows": [facts_of(row) for row in rows[:most]], "has_older": len(rows) > most}
    return as_json(found | {"gaps": [gap._asdict() for gap in gaps]})


async def asked_report(request: Request, context: FrontContext) -> Report:
    allow_only(request, "month", "since", "until", "domain")
    query = request.query
    span = Span.typed(query.get("month"), query.get("since"), query.get("until"))
    domain = typed_domain(query["domain"]) if "domain" in query else None
    return await context.service.journal.report(span, domain, request.scope)


async def _report(request: Request, context: FrontContext) -> Response:
    return as_json((await asked_report(request, context)).as_json())


ROUTES = [Route("GET", "/v1/trace", _trace, OWNERS), Route("GET", "/v1/report", _report, ADMINISTRATORS)]
