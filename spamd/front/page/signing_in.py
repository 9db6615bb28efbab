"""Signing in and out. Scanners open the links in mail, so a link only leads to a button."""

from spamd.front.http.response import Response
from spamd.front.page.views import place_of_message
from spamd.front.page.visits import Problem, Visit
from spamd.service.page import SESSION_SECONDS


def ask_form(visit: Visit, status: int = 200, is_spent: bool = False) -> Response:
    return visit.show("ask", status, is_spent=is_spent, can_mail=bool(visit.context.settings.notices.sender))


async def ask_for_link(visit: Visit) -> Response:
    """The answer is the same for every address."""
    if not visit.context.settings.notices.sender:
        return ask_form(visit, 404)
    if not await visit.service.page.ask_for_link(visit.form.get("address", ""), visit.client):
        raise Problem(429, "Too many links have been asked for from here. Please try again in an hour.")
    return visit.show("asked")


async def offer(visit: Visit) -> Response:
    secret, identity = (visit.request.query.get(name, "") for name in ("link", "id"))
    link = await visit.service.page.find(secret, "link")
    if link and link.owner != visit.user and not visit.is_by_proxy:
        return visit.show("confirm", owner=link.owner, link=secret, id=identity)
    return visit.go_to(place_of_message(identity)) if visit.user else ask_form(visit, is_spent=bool(secret))


async def sign_in(visit: Visit) -> Response:
    onward = visit.go_to(place_of_message(visit.form.get("id", "")))
    if session := await visit.service.page.sign_in(visit.form.get("link", "")):
        await visit.service.page.sign_out(visit.cookie("session"))
        return visit.set_cookie(onward, "session", session, SESSION_SECONDS)
    return onward if visit.user else ask_form(visit, 403, is_spent=True)


async def sign_out(visit: Visit) -> Response:
    await visit.service.page.sign_out(visit.cookie("session"))
    return visit.set_cookie(visit.go_to(""), "session", "", 0)
