"""What a user can change. Each answer carries the form that takes the change back."""

import re

import msgspec

from spamd.access.choices import Choices
from spamd.core import Label
from spamd.errors import SettingsError
from spamd.front.http.response import Response
from spamd.front.page.views import own_message
from spamd.front.page.visits import News, Problem, Visit
from spamd.learning.history import Selection
from spamd.logs import event
from spamd.senders.entries import ListEntry, ListName, read_entry
from spamd.senders.providers import is_public_provider
from spamd.service.lists import USERS_QUOTA, ListsFull

_LABELS = {"wanted": Label.HAM, "spam": Label.SPAM}
_RULES: dict[str, tuple[ListName, str]] = {
    "allow": ("allow", "Mail from {} will reach your inbox, if it is proven to come from there."),
    "allow-unproven": ("allow", "Mail that says it is from {} will reach your inbox, even without proof."),
    "block": ("block", "Mail from {} is blocked from now on."),
}
_PLACE = re.compile(r"(senders|settings|history)?(\?(id|before)=[0-9a-f.]+)?")
_BAD_FORM = 400, "That form is incomplete, so nothing was changed."
_TOO_OLD = "That message is too old for the filter to learn from."


async def change(visit: Visit) -> Response:
    what, back = visit.form.get("do", ""), visit.form.get("back", "")
    handlers = dict.fromkeys(_LABELS, _mark) | dict.fromkeys((*_RULES, "unlist"), _list)
    if not (handler := (handlers | {"undo": _undo, "choose": _choose}).get(what)):
        raise Problem(*_BAD_FORM)
    back, news = back if _PLACE.fullmatch(back) else "", await handler(visit)
    news.message = visit.form.get("id", "")[:32]
    for form in news.buttons.values():
        form |= {"back": back, "id": news.message}
    return visit.go_to(back, news)


async def _mark(visit: Visit) -> News:
    identity, word = visit.form.get("id", ""), visit.form["do"]
    if not (items := await own_message(visit, identity)):
        return News(_TOO_OLD)
    taught = await visit.service.lessons.teach_recent(
        identity, _LABELS[word], visit.user, "page", scope=visit.scope
    )
    if taught is None:
        return News(_TOO_OLD)
    text = f"The filter has learned that this is {word}."
    if word == "wanted" and items[0].place == "In Junk":
        text += " The message is still in your Junk folder, so move it out there."
    elif word == "wanted" and items[0].place == "Refused":
        text += " Ask the sender to send it again."
    return News(text, {"Undo": {"do": "undo", "event": taught.event}} if taught.event else {})


async def _undo(visit: Visit) -> News:
    if not re.fullmatch("[0-9a-f]{24}", name := visit.form.get("event", "")):
        raise Problem(*_BAD_FORM)
    actor = visit.scope.actor
    fates, _ = await visit.service.history.undo(Selection(visit.user, event=name, undos_of=actor), "", actor)
    return News(
        "Undone." if fates["undone"] else "That cannot be undone, as it is too old or has changed since."
    )


async def _list(visit: Visit) -> News:
    lists, user, rule = visit.service.lists, visit.user, visit.form["do"]
    try:
        entry = read_entry(visit.form.get("entry", ""), may_be_old=rule == "unlist")
    except SettingsError:
        return News(
            "Nothing was changed. Give one address such as ann@example.org, or a domain: example.org."
        )
    if rule == "unlist":
        removed = await lists.remove(entry, user, "allow") + await lists.remove(entry, user, "block")
        news = News(f"{entry} is off your lists.", {"Undo": _form_for(entry, removed[0])} if removed else {})
    else:
        action, text = _RULES[rule]
        try:
            listed = await lists.add(entry, action, user, rule == "allow-unproven", visit.scope)
        except ListsFull:
            return News(f"Nothing was changed. You can list {USERS_QUOTA:,} senders, so remove some first.")
        news = News(text.format(entry), {"Undo": _form_for(entry, listed.replaced)})
        if action == "allow":
            await _add_cautions(visit, entry, news)
    event("list changed", change=rule.partition("-")[0], entry=entry, user=user, by=visit.scope.actor)
    return news


async def _add_cautions(visit: Visit, entry: str, news: News) -> None:
    if "@" not in entry and is_public_provider(entry):
        news.text += " Take care: anyone can get an address there, spammers too."
    for item in await own_message(visit, visit.form.get("id", "")):
        if visit.form["do"] == "allow" and not item.row.authorship.is_authenticated:
            news.text += " This message had no such proof, so more like it could still be taken for spam."
            if item.row.reason != "impersonation":
                news.buttons["Allow even without proof"] = {"do": "allow-unproven", "entry": entry}


def _form_for(entry: str, old: ListEntry | None) -> dict[str, str]:
    rule = "unlist" if old is None else "allow-unproven" if old.unauthenticated else old.action
    return {"do": rule, "entry": entry}


async def _choose(visit: Visit) -> News:
    old, form = await visit.service.page.choices(visit.user), visit.form
    try:
        new = msgspec.convert([form.get("strictness"), form.get("digest", old.digest) or None], Choices)
    except msgspec.ValidationError:
        raise Problem(*_BAD_FORM) from None
    await visit.service.page.choose(visit.user, new)
    event("choices changed", user=visit.user, strictness=new.strictness, digest=new.digest)
    undo = {"do": "choose", "strictness": old.strictness, "digest": old.digest or ""}
    return News("Your settings are saved.", {"Undo": undo} if new != old else {})
