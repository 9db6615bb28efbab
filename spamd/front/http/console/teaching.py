"""The page of users and recent teaching, with approval and undo."""

import heapq
import math
import re
import time
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from spamd.core import Lesson
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.console.marks import require_store
from spamd.front.http.parameters import allow_only, moment, switch, whose
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.learning.history import Event, Selection, UndoResult, new_batch
from spamd.logs import event as log_event
from spamd.service.journal import PAGE

_EVENT = re.compile(r"[0-9a-f]{24}")
_IDENTITY = re.compile(r"[0-9a-f]{32}")


async def recent(request: Request, context: FrontContext) -> Response:
    user, since = _teachers(request), moment(request, "since", -math.inf)
    before = moment(request, "before", math.inf)
    summary = await context.service.history.summary(user, since, before, PAGE)
    held = await context.service.history.held(Selection(user))
    newest = held[::-1][:PAGE]
    identities = [event.identity for event, _ in summary.changes] + [each.identity for each in newest]
    subjects = await context.service.journal.subjects(identities, request.scope)
    users = heapq.nlargest(PAGE, summary.users.values(), lambda each: (each.contradictions, each.last))
    batches = heapq.nlargest(PAGE, summary.batches.values(), lambda each: each.last)
    answer = {
        "users": [asdict(each) for each in users],
        "user_count": len(summary.users),
        "batches": [asdict(each) for each in batches],
        "batch_count": len(summary.batches),
        "changes": [
            _change(event) | {"undone": is_undone, "subject": subjects.get(event.identity)}
            for event, is_undone in summary.changes
        ],
        "held": [_held(each) | {"subject": subjects.get(each.identity)} for each in newest],
        "held_count": len(held),
        "has_older": summary.has_older,
    }
    return as_json(answer)


def _teachers(request: Request) -> str | None:
    """For a domain's administrator, everyone is that domain's users."""
    chosen = whose(request)
    return request.scope.owner or None if chosen is None else chosen


def _change(event: Event) -> dict[str, Any]:
    return {
        "event": event.id,
        "id": event.identity,
        "time": event.time,
        "user": event.user,
        "source": event.source,
        "actor": event.actor,
        "was": None if event.old_label is None else str(event.old_label),
        "label": None if event.label is None else str(event.label),
        "contradicts": event.corrects,
    }


def _held(lesson: Lesson) -> dict[str, Any]:
    return {"id": lesson.identity, "user": lesson.user, "label": str(lesson.label), "time": lesson.time}


async def approve(request: Request, context: FrontContext) -> Response:
    allow_only(request, "user", "id")
    user, identity, batch = whose(request), request.query.get("id", ""), new_batch()
    if not (user and _IDENTITY.fullmatch(identity)):
        raise HttpError(400, "give the user and the id of a held lesson")
    require_store(context)
    if not await context.service.history.approve(user, identity, batch, request.scope.actor):
        raise HttpError(404, "that lesson is no longer held")
    log_event("console approval", batch=batch, id=identity, user=user)
    return as_json({"batch": batch})


async def undo(request: Request, context: FrontContext) -> Response:
    """`into` names the batch of an undo that an earlier request began."""
    allow_only(request, "user", "site", "since", "until", "batch", "event", "dry_run", "into")
    selection, is_dry = _selection(request), switch(request, "dry_run")
    batch = "" if selection.event else request.query.get("into", "")[:40] or new_batch()
    require_store(context)
    if is_dry:
        now = time.time()
        fates, stops_filtering = await context.service.history.preview_undo(selection)
        return as_json(_fates(fates) | {"now": now, "stops_filtering": stops_filtering})
    fates, left = await context.service.history.undo(selection, batch, request.scope.actor)
    log_event("console undo", batch=batch or None, undone=fates["undone"])
    return as_json(_fates(fates) | {"left": left, "batch": batch})


def _selection(request: Request) -> Selection:
    since, until = moment(request, "since", -math.inf), moment(request, "until", math.inf)
    batch, event = request.query.get("batch") or None, request.query.get("event")
    selection = Selection(whose(request), since, until, batch, event)
    if event is not None and not _EVENT.fullmatch(event):
        raise HttpError(400, "that is not the id of a change")
    if selection == Selection():
        raise HttpError(400, "choose a user, a time or a batch")
    if since > until:
        raise HttpError(400, "the start is later than the end")
    if (scope := request.scope).role == "site":
        return selection
    return replace(selection, user=_teachers(request), undos_of=scope.actor)


def _fates(fates: Counter[UndoResult]) -> dict[str, Any]:
    return {"undone": fates["undone"], "changed": fates["changed since"], "too_old": fates["too old"]}
