"""The page on which shadow mode compares spamd with the other filter."""

from aiohttp.web import BaseRequest, Response

from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.console.rows import row_facts
from spamd.front.http.parameters import moment
from spamd.front.http.routing import POSTMASTER_ONLY, Route


async def _disagreements(request: BaseRequest, context: FrontContext) -> Response:
    before, right = moment(request, "before", float("inf")), request.query.get("right")
    ids = set(request.query["ids"].split(",")) if "ids" in request.query else None
    found = await context.service.journal.disagreements(before, right, ids)
    messages = [row_facts(row) | {"right": right} for row, right in found.rows]
    counts = {"_".join(kind): count for kind, count in found.counts.items()}
    figures = counts | found.messages | {"shadow": context.settings.policy.shadow}
    return as_json({"messages": messages, "has_older": found.has_older, "counts": figures})


ROUTES = [Route("GET", "/console/disagreements", _disagreements, POSTMASTER_ONLY)]
