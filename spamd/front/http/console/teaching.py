"""The page of users and recent teaching, and undo."""

import heapq
import math
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from aiohttp.web import BaseRequest, Response

from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.console.marks import require_store
from spamd.front.http.console.rows import PAGE
from spamd.front.http.parameters import allow_only, moment, switch, whose
from spamd.front.http.routing import Route
from spamd.journal.recent import decode_entry
from spamd.learning.history import Event, Fate, Selection, new_batch
from spamd.learning.summary import Teachers
from spamd.logs import event as log_event

_EVENT = re.compile(r"[0-9a-f]{24}")
_UNDO_SECONDS, _UNDONE_AT_ONCE = 10, 256
"""After this long a request reports how much is left, and the page asks again."""


async def _teaching(teachers: Teachers, request: BaseRequest, context: FrontContext) -> Response:
    user, since = whose(request, context), moment(request, "since", -math.inf)
    before = moment(request, "before", math.inf)

    def answer(filter: Filter) -> dict[str, Any]:
        summary = teachers.summarise(filter.history, user, since, before, PAGE)
        users = heapq.nlargest(PAGE, summary.users.values(), lambda each: (each.contradictions, each.last))
        batches = heapq.nlargest(PAGE, summary.batches.values(), lambda each: each.last)
        identities = [event.identity for event, _ in summary.changes]
        records = filter.store.fetch("recent", identities) if identities else ()
        subjects = {record.key: decode_entry(record.summary).subject for record in records if record}
        return {
            "users": [asdict(each) for each in users],
            "user_count": len(summary.users),
            "batches": [asdict(each) for each in batches],
            "batch_count": len(summary.batches),
            "changes": [
                _change(event) | {"undone": is_undone, "subject": subjects.get(event.identity)}
                for event, is_undone in summary.changes
            ],
            "has_older": summary.has_older,
        }

    return as_json(await context.service.ask(answer))


def _change(event: Event) -> dict[str, Any]:
    return {
        "event": event.id,
        "id": event.identity,
        "time": event.time,
        "user": event.user,
        "source": event.source,
        "was": None if event.old_label is None else str(event.old_label),
        "label": None if event.label is None else str(event.label),
        "contradicts": event.corrects,
    }


async def _undo(request: BaseRequest, context: FrontContext) -> Response:
    """`into` names the batch of an undo that an earlier request began."""
    allow_only(request, "user", "site", "since", "until", "batch", "event", "dry_run", "into")
    selection, is_dry = _selection(request, context), switch(request, "dry_run")
    batch = "" if selection.event else request.query.get("into", "")[:40] or new_batch()
    require_store(context)

    def preview(filter: Filter) -> dict[str, Any]:
        now, history = time.time(), filter.history
        fates = Counter[Fate](fate for _, fate in history.plan_undo(selection))
        fates["too old"] += history.count_too_old(selection)
        return _fates(fates) | {"now": now}

    def undo(filter: Filter) -> dict[str, Any]:
        plan, fates = filter.history.plan_undo(selection), Counter[Fate]()
        deadline = time.monotonic() + _UNDO_SECONDS
        steps = [step for step in plan if step[1] == "undone"]
        fates.update(fate for _, fate in plan if fate != "undone")
        while steps and (not fates["undone"] or time.monotonic() < deadline):
            fates.update(fate for _, fate in filter.history.undo(steps[:_UNDONE_AT_ONCE], batch))
            del steps[:_UNDONE_AT_ONCE]
        log_event("console undo", batch=batch or None, undone=fates["undone"])
        with suppress(StoreUnavailable):
            filter.catch_up()
        return _fates(fates) | {"left": len(steps), "batch": batch}

    return as_json(await context.service.ask(preview if is_dry else undo))


def _selection(request: BaseRequest, context: FrontContext) -> Selection:
    since, until = moment(request, "since", -math.inf), moment(request, "until", math.inf)
    batch, event = request.query.get("batch") or None, request.query.get("event")
    selection = Selection(whose(request, context), since, until, batch, event)
    if event is not None and not _EVENT.fullmatch(event):
        raise HttpError(400, "that is not the id of a change")
    if selection == Selection():
        raise HttpError(400, "choose a user, a time or a batch")
    if since > until:
        raise HttpError(400, "the start is later than the end")
    return selection


def _fates(fates: Counter[Fate]) -> dict[str, Any]:
    return {"undone": fates["undone"], "changed": fates["changed since"], "too_old": fates["too old"]}


def routes() -> list[Route]:
    return [
        Route("GET", "/console/teaching", partial(_teaching, Teachers())),
        Route("POST", "/console/undo", _undo),
    ]
