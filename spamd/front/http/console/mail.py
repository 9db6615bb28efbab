"""The page of recent mail, with its box for checking a message."""

import re
from contextlib import suppress
from typing import get_args

from spamd.core import Arrival, Kind
from spamd.errors import StoreUnavailable
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.bodies import read_lesson
from spamd.front.http.console.rows import mark_facts, row_facts
from spamd.front.http.parameters import allow_only, recipient_of, switch
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.journal.wording import why_judged
from spamd.mail.message import Message
from spamd.service.journal import MOST_LISTED

_NUMBERS = re.compile(r"[0-9]{1,18}(,[0-9]{1,18})*")


async def recent(request: Request, context: FrontContext) -> Response:
    """Marks and new mail change the `order`. So the page keeps its first, and asks for more by `numbers`."""
    allow_only(request, "q", "verdict", "for_recipients", "numbers")
    query, journal, scope = request.query, context.service.journal, request.scope
    for_recipients = switch(request, "for_recipients")
    if "numbers" in query:
        if not _NUMBERS.fullmatch(query["numbers"]):
            raise HttpError(400, "numbers must be those of rows, with commas between them")
        rows = await journal.page([int(each) for each in query["numbers"].split(",")], for_recipients, scope)
        return as_json({"messages": list(map(row_facts, rows))})
    if (verdict := query.get("verdict", "")) not in ("", *get_args(Kind)):
        raise HttpError(400, "that is not a verdict")
    found = await journal.search(query.get("q", ""), verdict, for_recipients, scope)
    counts = {"order": found.order, "queued": found.queued, "has_older": len(found.order) >= MOST_LISTED}
    messages = list(map(row_facts, found.first_page))
    return as_json({"messages": messages, "names_recipient": found.names_recipient} | counts)


async def users(request: Request, context: FrontContext) -> Response:
    return as_json({"users": await context.service.journal.users(request.scope)})


async def check(request: Request, context: FrontContext) -> Response:
    user = recipient_of(request)
    mark = mark_facts(None) | {"mark": "unknown"}
    with Message(context.settings.limits.spool_folder) as message:
        # A person may bring a compressed or wrapped message, and means the one inside.
        mail = message.mail = await read_lesson(request, context, by_a_person=True, copy=message)
        with suppress(StoreUnavailable):
            may_see = request.scope.covers(user, context.prepared.users)
            mark = mark_facts(await context.service.lessons.current(mail.identity, user) if may_see else None)
        arrival = Arrival(recipients=(user,) if user else ())
        scan = await context.service.mail.scan(message, arrival, explain=True, record=False)
    story = "" if scan.verdict.kind == "unscored" else why_judged(scan.verdict)
    shown = {"sender": mail.sender, "subject": mail.subject, "story": story}
    return as_json(scan.verdict.as_json() | shown | mark)
