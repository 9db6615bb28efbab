"""The page of recent mail, with its box for checking a message."""

from contextlib import suppress

from aiohttp.web import BaseRequest, Response

from spamd.core import Arrival
from spamd.errors import StoreUnavailable
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.bodies import read_lesson
from spamd.front.http.console.rows import mark_facts, row_facts, ruling_facts
from spamd.front.http.parameters import user_of, whole_number
from spamd.front.http.routing import Route
from spamd.journal.searching import Query
from spamd.mail.message import Message

_MAX_WORDS = 16


async def _recent(request: BaseRequest, context: FrontContext) -> Response:
    """Marks and new mail change the `order`. So the page keeps its first, and asks for more by `ids`."""
    words = request.query.get("q", "").casefold().split()[:_MAX_WORDS]
    query = Query(words, request.query.get("verdict", ""), context.service.user_of(user_of(request)))
    page, wanted = whole_number(request, "page"), request.query.get("ids")
    await context.service.flush()
    found = await context.service.journal.search(query, page, None if wanted is None else wanted.split(","))
    answer = {"messages": list(map(row_facts, found.rows)), "queued": found.queued}
    if wanted is None:
        answer |= {"order": found.order, "page": found.page, "pages": found.pages, "found": len(found.order)}
    return as_json(answer)


async def _recipients(request: BaseRequest, context: FrontContext) -> Response:
    """Everyone who got one message, each with their own verdict and clues."""
    identity = request.query.get("id", "")
    await context.service.flush()
    if not (rulings := await context.service.journal.recipients(identity)):
        raise HttpError(404, "this message's recipients are no longer on record")
    return as_json({"recipients": [ruling_facts(identity, *each) for each in rulings.items()]})


async def _users(request: BaseRequest, context: FrontContext) -> Response:
    await context.service.flush()
    return as_json({"users": await context.service.journal.users()})


async def _check(request: BaseRequest, context: FrontContext) -> Response:
    user, mark = user_of(request), mark_facts(None)
    with Message(context.settings.limits.spool_folder) as message:
        # A person may bring a compressed or wrapped message, and means the one inside.
        mail = message.mail = await read_lesson(request, context, by_a_person=True, copy=message)
        with suppress(StoreUnavailable):
            mark = mark_facts(await context.service.lessons.current(mail.identity, user))
        arrival = Arrival(recipients=(user,) if user else ())
        scan = await context.service.mail.scan(message, arrival, explain=True, record=False)
    return as_json(scan.verdict.as_json() | {"sender": mail.sender, "subject": mail.subject} | mark)


ROUTES = [
    Route("GET", "/console/recent", _recent),
    Route("GET", "/console/recipients", _recipients),
    Route("GET", "/console/users", _users),
    Route("POST", "/console/check", _check),
]
