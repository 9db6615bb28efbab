"""Marking a message. The answer names the change, so that the page can undo exactly that one."""

from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError, as_json
from spamd.front.http.bodies import read_lesson
from spamd.front.http.console.rows import mark_facts
from spamd.front.http.parameters import LABELS, allow_only, learner_of, user_of
from spamd.front.http.request import Request
from spamd.front.http.response import Response


def require_store(context: FrontContext) -> None:
    """Refuse a change before trying it. The page takes any 5xx to mean that it may have been saved."""
    if not context.service.health().store_up:
        raise HttpError(409, "the store is away; try again when it is back")


async def mark(request: Request, context: FrontContext) -> Response:
    """The message is named by `id`, or else it is the body."""
    allow_only(request, "id", "label", "user", "personal")
    user, is_personal = learner_of(request)
    if (word := request.query.get("label", "")) not in LABELS:
        raise HttpError(400, "label must be spam, ham or forget")
    lessons, label, scope = context.service.lessons, LABELS[word], request.scope
    if identity := request.query.get("id"):
        require_store(context)
        taught = await lessons.teach_recent(identity, label, user, "console", is_personal, scope)
    else:
        mail = await read_lesson(request, context, by_a_person=True)
        require_store(context)
        taught = await lessons.teach(mail, label, user, "console", is_personal, scope)
    if taught is None:
        raise HttpError(404, "this message is no longer on record; to mark it, drop its file on this page")
    return as_json({"result": taught.outcome, "event": taught.event})


async def current_mark(request: Request, context: FrontContext) -> Response:
    lesson = await context.service.lessons.current(request.query.get("id", ""), user_of(request))
    return as_json(mark_facts(lesson))
