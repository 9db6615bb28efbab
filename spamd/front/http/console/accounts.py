"""The page of users who have sent spam-like mail, on which the postmaster lifts their limits."""

from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.console.marks import require_store
from spamd.front.http.parameters import allow_only, user_of
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.logs import event
from spamd.senders.accounts import Decision

_MOST_SHOWN = 500


async def listed(request: Request, context: FrontContext) -> Response:
    scope, users = request.scope, context.prepared.users
    rows = [each for each in await context.service.accounts.listed() if scope.covers(each["user"], users)]
    rows.sort(key=lambda each: ["limited", "lifted", "exempt", "sending"].index(each["state"]))
    limits = context.settings.outgoing
    limit = {"max_spam_recipients": limits.max_spam_recipients, "max_recipients": limits.max_recipients}
    return as_json({"accounts": rows[:_MOST_SHOWN], "total": len(rows)} | limit)


async def decide(decision: Decision, request: Request, context: FrontContext) -> Response:
    allow_only(request, "user")
    require_store(context)
    await context.service.accounts.decide(user := user_of(request), decision)
    event("outgoing limit changed", user=user, change=decision, by=request.scope.actor)
    return as_json({})
