"""The four pages of a user who is signed in."""

import math
import re
from dataclasses import replace

from spamd.front.http.response import Response
from spamd.front.page.visits import Visit
from spamd.journal.rows import Query
from spamd.notices.items import Item
from spamd.service.lists import USERS_QUOTA

_PAGE = 50
_IDENTITY = re.compile("[0-9a-f]{32}")


def place_of_message(identity: str) -> str:
    return f"?id={identity}" if _IDENTITY.fullmatch(identity) else ""


async def own_message(visit: Visit, identity: str) -> list[Item]:
    """Empty unless it came for this user."""
    query = Query(id=identity, user=visit.user, with_outbound=False)
    return await visit.service.page.items([query], _PAGE) if _IDENTITY.fullmatch(identity) else []


async def mail(visit: Visit) -> Response:
    if identity := visit.request.query.get("id", ""):
        items = await own_message(visit, identity)
        return visit.show("mail", items=items, is_one=True, older=None, back=place_of_message(identity))
    before = _before(visit)
    theirs = Query(user=visit.user, until=math.nextafter(before, 0), with_outbound=False)
    queries = [replace(theirs, verdict=verdict) for verdict in ("spam", "unsure")]
    # Repeats and deferrals take up rows too, so more are read than are shown.
    items = await visit.service.page.items(queries, 10 * _PAGE)
    older = items[_PAGE - 1].row.time if items[_PAGE:] else None
    back = f"?before={before}" if before < math.inf else ""
    return visit.show("mail", items=items[:_PAGE], is_one=False, older=older, back=back)


async def senders(visit: Visit) -> Response:
    entries, total = await visit.service.lists.search(visit.user, "", 0, USERS_QUOTA)
    return visit.show("senders", entries=entries, unseen=total - len(entries))


async def settings(visit: Visit) -> Response:
    choices = await visit.service.page.choices(visit.user)
    return visit.show("settings", choices=choices, notices=visit.context.settings.notices)


async def history(visit: Visit) -> Response:
    summary = await visit.service.history.summary(visit.user, -math.inf, _before(visit), _PAGE)
    identities = [event.identity for event, _ in summary.changes]
    subjects = await visit.service.journal.subjects(identities, visit.scope)
    older = summary.changes[-1][0].time if summary.has_older and summary.changes else None
    return visit.show("history", changes=summary.changes, subjects=subjects, older=older)


def _before(visit: Visit) -> float:
    text = visit.request.query.get("before", "")
    return float(text) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text) else math.inf
