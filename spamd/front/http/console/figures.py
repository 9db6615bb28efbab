"""The pages that only show figures: the report, the checks' weights, and shadow mode's comparison."""

from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.console.rows import row_facts
from spamd.front.http.journal import asked_report
from spamd.front.http.parameters import moment
from spamd.front.http.request import Request
from spamd.front.http.response import Response


async def report(request: Request, context: FrontContext) -> Response:
    found = await asked_report(request, context)
    sections, days = [each._asdict() for each in found.sections()[:-1]], found.as_json()["days"]
    return as_json({"title": found.title, "notes": found.notes, "days": days, "sections": sections})


async def checks(request: Request, context: FrontContext) -> Response:
    await context.service.checks.flush()
    return as_json({"checks": [each.as_json() for each in await context.service.checks.weights()]})


async def disagreements(request: Request, context: FrontContext) -> Response:
    before, right = moment(request, "before", float("inf")), request.query.get("right")
    ids = set(request.query["ids"].split(",")) if "ids" in request.query else None
    found = await context.service.journal.disagreements(before, right, ids)
    messages = [row_facts(row) | {"right": right} for row, right in found.rows]
    counts = {"_".join(kind): count for kind, count in found.counts.items()}
    figures = counts | found.messages | {"shadow": context.settings.policy.shadow}
    return as_json({"messages": messages, "has_older": found.has_older, "counts": figures})
