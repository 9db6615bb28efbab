"""The page that shows what each check weighs."""

from aiohttp.web import BaseRequest, Response

from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.routing import POSTMASTER_ONLY, Route


async def _checks(request: BaseRequest, context: FrontContext) -> Response:
    await context.service.checks.flush()
    return as_json({"checks": [each.as_json() for each in await context.service.checks.weights()]})


ROUTES = [Route("GET", "/console/checks", _checks, POSTMASTER_ONLY)]
