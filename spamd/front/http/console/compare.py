"""The page on which shadow mode compares spamd with the other filter."""

from collections import Counter
from typing import Any

from aiohttp.web import BaseRequest, Response

from spamd.core import SITE
from spamd.filter import Filter
from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.console.rows import PAGE, rows
from spamd.front.http.parameters import moment
from spamd.front.http.routing import Route
from spamd.journal.searching import Found


async def _disagreements(request: BaseRequest, context: FrontContext) -> Response:
    """One page of those from `before` a time, so that marking them shifts no later page."""
    before, right = moment(request, "before", float("inf")), request.query.get("right")

    def answer(filter: Filter) -> dict[str, Any]:
        found = context.service.comparison.disagreements()
        listed = [each for each in found if each.entry.time < before and right in (None, each.right)]
        shown = listed[:PAGE]
        messages = rows(filter, context.service.recent, [Found(each.entry) for each in shown], SITE)
        return {
            "messages": [row | {"right": each.right} for row, each in zip(messages, shown, strict=True)],
            "has_older": len(listed) > PAGE,
            "counts": Counter(f"{each.flagged_by}_{each.right}" for each in found),
        }

    await context.service.flush()
    return as_json(await context.service.ask(answer))


ROUTES = [Route("GET", "/console/disagreements", _disagreements)]
