"""The public routes for the lists."""

from functools import partial
from typing import get_args

from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.parameters import allow_only, owner_of, switch, whole_number, whose
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.front.http.routing import OWNERS, Route
from spamd.logs import event
from spamd.senders.entries import ListEntry, ListName

_MOST_ENTRIES = 1_000


async def _entries(request: Request, context: FrontContext) -> Response:
    allow_only(request, "user", "site", "q", "offset", "limit")
    # The name goes on as it was typed, since older entries may be stored under that spelling.
    user = whose(request) and owner_of(request)
    text = request.query.get("q", "").strip().lower()
    offset, limit = whole_number(request, "offset"), whole_number(request, "limit", _MOST_ENTRIES)
    if limit > _MOST_ENTRIES:
        raise HttpError(400, f"limit must be at most {_MOST_ENTRIES}; use offset for the rest")
    entries, total = await context.service.lists.search(user, text, offset, limit, request.scope)
    return as_json({"entries": [each.as_json() for each in entries], "total": total})


async def _add(action: ListName, request: Request, context: FrontContext) -> Response:
    allow_only(request, "entry", "user", *(["unauthenticated"] if action == "allow" else []))
    entry, user, unauthenticated = _entry(request), owner_of(request), switch(request, "unauthenticated")
    listed = await context.service.lists.add(entry, action, user, unauthenticated, request.scope)
    _log_change(action, listed.entry, request)
    replaced = listed.replaced.as_json() if listed.replaced else None
    return as_json({"listed": listed.entry.as_json(), "replaced": replaced, "warnings": listed.warnings})


async def _remove(request: Request, context: FrontContext) -> Response:
    allow_only(request, "entry", "user", "action")
    removed = await context.service.lists.remove(_entry(request), owner_of(request), _action(request))
    for each in removed:
        _log_change("unlist", each, request)
    return as_json({"removed": removed[0].as_json() if removed else None})


def _log_change(change: str, entry: ListEntry, request: Request) -> None:
    event("list changed", change=change, entry=entry.entry, user=entry.user or None, by=request.scope.actor)


def _action(request: Request) -> ListName | None:
    actions: dict[str, ListName] = {action: action for action in get_args(ListName)}
    if "action" in request.query and request.query["action"] not in actions:
        raise HttpError(400, f"action must be one of {', '.join(actions)}")
    return actions.get(request.query.get("action", ""))


def _entry(request: Request) -> str:
    if not (entry := request.query.get("entry", "").strip()):
        raise HttpError(400, "entry is missing; give an address, a domain or a network")
    return entry


ROUTES = [
    Route("GET", "/v1/lists", _entries, OWNERS),
    Route("POST", "/v1/lists/allow", partial(_add, "allow"), OWNERS),
    Route("POST", "/v1/lists/block", partial(_add, "block"), OWNERS),
    Route("POST", "/v1/lists/excuse", partial(_add, "excuse"), OWNERS),
    Route("POST", "/v1/lists/unlist", _remove, OWNERS),
]
