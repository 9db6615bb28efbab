"""Reads and checks a request's query."""

import math
from contextlib import suppress

from aiohttp.web import BaseRequest

from spamd.core import SITE, Arrival, Label
from spamd.front.context import FrontContext
from spamd.front.http.answers import HttpError
from spamd.wire.peers import ip_address

LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}
_SWITCH = {"": True, "1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_MAX_NAME_LENGTH = 320


def allow_only(request: BaseRequest, *names: str) -> None:
    """Any other parameter is refused: a misspelt `user` would teach the whole site."""
    for name in request.query if request.query_string else ():
        if name not in names:
            raise HttpError(400, f'unknown parameter "{name[:40]}"; choose from {", ".join(names)}')
        if len(request.query.getall(name)) > 1:
            raise HttpError(400, f"{name} is given twice; give it once")


def switch(request: BaseRequest, name: str) -> bool:
    is_on = _SWITCH.get(request.query.get(name, "0").lower())
    if is_on is None:
        raise HttpError(400, f"{name} must be 1 or 0")
    return is_on


def learner_of(request: BaseRequest) -> tuple[str, bool]:
    """The user whom a lesson is for, and whether it is for them alone."""
    user, is_personal = user_of(request), switch(request, "personal")
    if is_personal and not user:
        raise HttpError(400, "a personal lesson needs its user; add user=NAME")
    return user, is_personal


def arrival_of(request: BaseRequest) -> Arrival:
    """For whom a message is, and how it reached the caller's mail server."""
    user, client = user_of(request), request.query.get("client", "").strip().strip("[]")
    peer = client and ip_address(client)
    if client and not peer:
        raise HttpError(400, "client must be an IP address, such as 192.0.2.7")
    sender = (
        _name_in(request, "sender").removeprefix("<").removesuffix(">") if "sender" in request.query else None
    )
    return Arrival(peer, _name_in(request, "helo"), sender, (user,) if user else ())


def user_of(request: BaseRequest) -> str:
    return _name_in(request, "user")


def _name_in(request: BaseRequest, parameter: str) -> str:
    name = request.query.get(parameter, "").strip()
    if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise HttpError(
            400, f"{parameter} must be a name or an address of up to {_MAX_NAME_LENGTH} characters"
        )
    # A query turns the unescaped + of alice+news@example.org into a space, which no bare address holds.
    is_bare_address = "@" in name and '"' not in name and "<" not in name
    return name.replace(" ", "+") if is_bare_address else name


def whose(request: BaseRequest, context: FrontContext) -> str | None:
    """One user's, or with `site=1` the site's own. None stands for everyone's."""
    user, is_site = user_of(request), switch(request, "site")
    if user and is_site:
        raise HttpError(400, "give user or site, not both")
    return SITE if is_site else context.service.user_of(user) if user else None


def whole_number(request: BaseRequest, name: str, default: int = 0) -> int:
    text = request.query.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 9):
        raise HttpError(400, f"{name} must be a whole number")
    return int(text)


def moment(request: BaseRequest, name: str, default: float) -> float:
    if name not in request.query:
        return default
    with suppress(ValueError):
        if math.isfinite(seconds := float(request.query[name])):
            return seconds
    raise HttpError(400, f"{name} must be a time, in seconds since 1970")
