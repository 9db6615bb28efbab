"""The page of users who have sent spam-like mail, on which the postmaster lifts their limits."""

from aiohttp.web import BaseRequest, Response

from spamd.front.context import FrontContext
from spamd.front.http.answers import as_json
from spamd.front.http.console.marks import require_store
from spamd.front.http.parameters import allow_only, scope_of, user_of
from spamd.logs import event
from spamd.senders.accounts import Decision

_MOST_SHOWN = 500


async def listed(request: BaseRequest, context: FrontContext) -> Response:
    scope, users = scope_of(request), context.prepared.users
    rows = [each for each in await context.service.accounts.listed() if scope.covers(each["user"], users)]
    rows.sort(key=lambda each: ["limited", "lifted", "exempt", "sending"].index(each["state"]))
    limits = context.settings.outgoing
    limit = {"max_spam_recipients": limits.max_spam_recipients, "max_recipients": limits.max_recipients}
    return as_json({"accounts": rows[:_MOST_SHOWN], "total": len(rows)} | limit)


async def decide(decision: Decision, request: BaseRequest, context: FrontContext) -> Response:
    allow_only(request, "user")
    require_store(context)
    await context.service.accounts.decide(user := user_of(request), decision)
    event("outgoing limit changed", user=user, change=decision, by=scope_of(request).actor)
    return as_json({})
