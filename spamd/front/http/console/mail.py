"""The page of recent mail, with its box for checking a message."""

from contextlib import suppress
from typing import Any

from aiohttp.web import BaseRequest, Response

from spamd.core import Arrival
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.bodies import read_lesson
from spamd.front.http.console.rows import PAGE, copy_facts, lessons_on, mark_facts, rows
from spamd.front.http.parameters import user_of, whole_number
from spamd.front.http.routing import Route
from spamd.journal.searching import Found, Query, copies, rulings_of, search

_MAX_QUEUED = 500
"""How many unsure messages without a mark are put first."""
_MAX_WORDS = 16


async def _recent(request: BaseRequest, context: FrontContext) -> Response:
    """The mail that matches: unmarked unsure mail, then the rest, each newest first.

    Marks and new mail change that order. So the page keeps the `order` of its first answer, and asks for
    later pages by their `ids`.
    """
    recent, number = context.service.recent, whole_number(request, "page")
    words = request.query.get("q", "").casefold().split()[:_MAX_WORDS]
    query = Query(words, request.query.get("verdict", ""), context.service.user_of(user_of(request)))
    wanted = request.query["ids"].split(",")[:PAGE] if "ids" in request.query else None

    def answer(filter: Filter) -> dict[str, Any]:
        found = search(recent, recent.entries(), query)
        queued = _unmarked(filter, [each for each in found if each.verdict == "unsure"], query.user)
        if wanted is not None:
            by_id = {each.entry.id: each for each in found}
            shown = [by_id[identity] for identity in wanted if identity in by_id]
            return {"messages": rows(filter, recent, shown, query.user), "queued": len(queued)}
        found.sort(key=lambda each: each.entry.id not in queued)
        pages = max(1, -(-len(found) // PAGE))
        page = min(number, pages - 1)
        return {
            "messages": rows(filter, recent, found[page * PAGE :][:PAGE], query.user),
            "order": [each.entry.id for each in found],
            "page": page,
            "pages": pages,
            "found": len(found),
            "queued": len(queued),
        }

    await context.service.flush()
    return as_json(await context.service.ask(answer))


def _unmarked(filter: Filter, unsure: list[Found], user: str) -> set[str]:
    unmarked: list[str] = []
    for start in range(0, len(unsure), 2 * PAGE):
        identities = [each.entry.id for each in unsure[start : start + 2 * PAGE]]
        marked = lessons_on(filter, identities, user)
        unmarked += [identity for identity in identities if identity not in marked]
        if len(unmarked) >= _MAX_QUEUED:
            break
    return set(unmarked[:_MAX_QUEUED])


async def _recipients(request: BaseRequest, context: FrontContext) -> Response:
    """Everyone who got one message, each with their own verdict and clues."""
    recent, identity = context.service.recent, request.query.get("id", "")

    def answer(_: Filter) -> list[dict[str, Any]]:
        rulings = rulings_of(recent, copies(recent, [identity])[identity])
        return [copy_facts(identity, copy, ruling) for copy, ruling in rulings.items()]

    await context.service.flush()
    if not (recipients := await context.service.ask(answer)):
        raise HttpError(404, "this message's recipients are no longer on record")
    return as_json({"recipients": recipients})


async def _users(request: BaseRequest, context: FrontContext) -> Response:
    """Those who have lessons, got recent mail or are named in the settings."""
    recent = context.service.recent

    def answer(filter: Filter) -> list[str]:
        entries = recent.entries()
        users = {user for entry in entries for user in entry.users}
        for delivery in recent.deliveries({entry.id for entry in entries}):
            users.update(each.user for each in delivery.recipients)
        settings = filter.settings
        users.update(map(filter.users.resolve, (*settings.users.trusted, *settings.policy.user_thresholds)))
        return sorted((users | filter.store.users() | filter.users.named) - {""})

    await context.service.flush()
    return as_json({"users": await context.service.ask(answer)})


async def _check(request: BaseRequest, context: FrontContext) -> Response:
    user, (mail, reader) = user_of(request), await read_lesson(request, context, by_a_person=True)

    def catch_up(filter: Filter) -> dict[str, Any]:
        # Another worker may have taken the mark that this check follows.
        filter.catch_up()
        return mark_facts(lessons_on(filter, [mail.identity], filter.users.resolve(user)).get(mail.identity))

    mark = mark_facts(None)
    with suppress(StoreUnavailable):
        mark = await context.service.ask(catch_up)
    arrival = Arrival(recipients=(user,) if user else ())
    scan = await context.service.scan(reader, arrival, explain=True, record=False)
    return as_json(scan.verdict.as_json() | {"sender": mail.sender, "subject": mail.subject} | mark)


ROUTES = [
    Route("GET", "/console/recent", _recent),
    Route("GET", "/console/recipients", _recipients),
    Route("GET", "/console/users", _users),
    Route("POST", "/console/check", _check),
]
