"""Reads and checks a request's query. Whoever it names must be inside the caller's scope."""

import math
from contextlib import suppress

from spamd.access.scope import OutOfScope
from spamd.core import SITE, Arrival, Label
from spamd.front.http.answers import HttpError
from spamd.front.http.request import Request
from spamd.wire.peers import ip_address

LABELS = {"spam": Label.SPAM, "ham": Label.HAM, "forget": None}
_SWITCH = {"": True, "1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_MAX_NAME_LENGTH = 320


def allow_only(request: Request, *names: str) -> None:
    """Any other parameter is refused: a misspelt `user` would teach the whole site."""
    for name in request.query:
        if name not in names:
            raise HttpError(400, f'unknown parameter "{name[:40]}"; choose from {", ".join(names)}')
        if len(request.query.getall(name)) > 1:
            raise HttpError(400, f"{name} is given twice; give it once")


def switch(request: Request, name: str) -> bool:
    is_on = _SWITCH.get(request.query.get(name, "0").lower())
    if is_on is None:
        raise HttpError(400, f"{name} must be 1 or 0")
    return is_on


def learner_of(request: Request) -> tuple[str, bool]:
    """The user whom a lesson is for, and whether it is for them alone."""
    user, is_personal = user_of(request), switch(request, "personal")
    if is_personal and not user:
        raise HttpError(400, "a personal lesson needs its user; add user=NAME")
    return user, is_personal


def arrival_of(request: Request) -> Arrival:
    """For whom a message is, and how it reached the caller's mail server."""
    user, client = recipient_of(request), request.query.get("client", "").strip().strip("[]")
    peer = client and ip_address(client)
    if client and not peer:
        raise HttpError(400, "client must be an IP address, such as 192.0.2.7")
    sender = (
        _name_in(request, "sender").removeprefix("<").removesuffix(">") if "sender" in request.query else None
    )
    return Arrival(peer, _name_in(request, "helo"), sender, (user,) if user else ())


def user_of(request: Request) -> str:
    """One user, as typed. Without one, a user's token means its user, and the site's token the site."""
    user, scope, users = _name_in(request, "user"), request.scope, request.users
    if scope.role == "site":
        return user
    if scope.role == "domain" and users.owner(user or scope.owner) == scope.owner:
        raise OutOfScope(scope, "this needs one of its users; add user=NAME")
    return owner_of(request)


def owner_of(request: Request) -> str:
    """A user or an @domain, as typed. Without one, it is the token's own."""
    owner = _name_in(request, "user") or request.scope.owner
    request.scope.require(owner, request.users)
    return owner


def recipient_of(request: Request) -> str:
    """For whom to scan. That may be nobody in particular, and for a scanner anybody."""
    user, role = _name_in(request, "user"), request.scope.role
    return user if role in ("site", "scan") or (role == "domain" and not user) else user_of(request)


def _name_in(request: Request, parameter: str) -> str:
    name = request.query.get(parameter, "").strip()
    if len(name) > _MAX_NAME_LENGTH or not name.isprintable():
        raise HttpError(
            400, f"{parameter} must be a name or an address of up to {_MAX_NAME_LENGTH} characters"
        )
    # A query turns the unescaped + of alice+news@example.org into a space, which no bare address holds.
    is_bare_address = "@" in name and '"' not in name and "<" not in name
    return name.replace(" ", "+") if is_bare_address else name


def whose(request: Request) -> str | None:
    """One user's or @domain's, or with `site=1` the site's own. None stands for all within the scope."""
    is_named, is_site = bool(_name_in(request, "user")), switch(request, "site")
    if is_named and is_site:
        raise HttpError(400, "give user or site, not both")
    if is_site:
        request.scope.require(SITE, request.users)
        return SITE
    return request.users.owner(owner_of(request)) if is_named else None


def whole_number(request: Request, name: str, default: int = 0) -> int:
    text = request.query.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 9):
        raise HttpError(400, f"{name} must be a whole number")
    return int(text)


def moment(request: Request, name: str, default: float) -> float:
    if name not in request.query:
        return default
    with suppress(ValueError):
        if math.isfinite(seconds := float(request.query[name])):
            return seconds
    raise HttpError(400, f"{name} must be a time, in seconds since 1970")
