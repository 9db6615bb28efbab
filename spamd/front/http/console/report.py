"""The page of a month's figures."""

from aiohttp.web import BaseRequest, Response

from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.journal import asked_report
from spamd.front.http.routing import ADMINISTRATORS, Route


async def _report(request: BaseRequest, context: FrontContext) -> Response:
    report = await asked_report(request, context)
    sections, days = [each._asdict() for each in report.sections()[:-1]], report.as_json()["days"]
    return as_json({"title": report.title, "notes": report.notes, "days": days, "sections": sections})


ROUTES = [Route("GET", "/console/report", _report, ADMINISTRATORS)]
