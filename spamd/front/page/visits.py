"""One request to the page: who makes it, and the ways to answer it."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_network
from typing import Any
from urllib.parse import urlsplit

import msgspec

from spamd.access.scope import Scope
from spamd.config.owners import fault_in
from spamd.config.page import PageSettings
from spamd.front.context import FrontContext
from spamd.front.http.request import Request
from spamd.front.http.response import Response
from spamd.notices.items import plain_time
from spamd.service.service import Service
from spamd.templating import templates_in
from spamd.wire.peers import ip_address

templates = templates_in(__package__)
templates.filters["plain_time"] = plain_time


class Problem(Exception):
    """Its arguments are a status, and a sentence for the visitor."""


class News(msgspec.Struct):
    """What a change came to. A cookie takes it to the next page."""

    text: str
    buttons: dict[str, dict[str, str]] = {}
    """By its label, the form that each sends."""
    message: str = ""
    """The id of the message beside which it is shown, so that the visitor keeps their place."""


@dataclass(slots=True)
class Visit:
    request: Request
    context: FrontContext
    user: str = ""
    """Empty if nobody is signed in."""
    is_by_proxy: bool = False
    proof: str = ""
    form: Mapping[str, str] = field(default_factory=dict)

    @property
    def service(self) -> Service:
        return self.context.service

    @property
    def settings(self) -> PageSettings:
        return self.context.settings.page

    @property
    def scope(self) -> Scope:
        return Scope("user", self.user, f"{self.user} on their page")

    @property
    def client(self) -> str:
        """For limits. One IPv6 customer has a whole /64."""
        text = self.request.remote or ""
        if self._is_from_proxy():
            text = ",".join(self.request.headers.getall("X-Forwarded-For", [text])).rpartition(",")[2]
        address = ip_address(text.strip()) or "unknown"
        return str(ip_network((address, 64), strict=False)) if ":" in address else address

    async def identify(self) -> None:
        header, users = self.settings.user_header, self.context.prepared.users
        if header and self._is_from_proxy() and any(names := self.request.headers.getall(header, [])):
            user = users.owner(names[0])
            if len(names) > 1 or user[:1] in ("", "@") or fault_in(user, self.context.settings, users):
                raise Problem(403, "The sign-on did not name one user. Please tell your mail administrator.")
            self.user, self.is_by_proxy = user, True
        elif session := await self.service.page.find(self.cookie("session"), "session"):
            self.user = users.resolve(session.owner)
        if self.user:
            self.proof = await self.service.page.proof(self.user, self.cookie("session"))

    def show(self, template: str, status: int = 200, **facts: Any) -> Response:
        news = None
        with suppress(ValueError, msgspec.DecodeError):
            news = msgspec.json.decode(base64.urlsafe_b64decode(self.cookie("news") + "=="), type=News)
        facts |= {"visit": self, "news": news if self.user else None, "here": template}
        text = templates.get_template(f"{template}.html").render(facts)
        response = Response(
            text.encode(errors="replace"), {"Content-Type": "text/html; charset=utf-8"}, status
        )
        return self.set_cookie(response, "news", "", 0) if news else response

    def go_to(self, place: str, news: News | None = None) -> Response:
        """The address is relative, so that a proxy can serve the page under any path."""
        response = Response(b"", {"Location": f"./{place}"}, 303)
        if news:
            packed = base64.urlsafe_b64encode(msgspec.json.encode(news)).decode().rstrip("=")
            self.set_cookie(response, "news", packed, 60)
        return response

    def cookie(self, name: str) -> str:
        return self.request.cookies.get(self._cookie_name(name), "")

    def set_cookie(self, response: Response, name: str, value: str, seconds: int) -> Response:
        home = urlsplit(self.settings.home)
        guards: dict[str, Any] = {"secure": home.scheme == "https", "httponly": True, "samesite": "Lax"}
        response.set_cookie(self._cookie_name(name), value, seconds, home.path, **guards)
        return response

    def _cookie_name(self, name: str) -> str:
        """With the prefix, a browser lets no other host of the domain set it."""
        home = urlsplit(self.settings.home)
        return f"{'__Host-' if (home.scheme, home.path) == ('https', '/') else ''}spamd_page_{name}"

    def _is_from_proxy(self) -> bool:
        return self.settings.proxies.admit(self.request.peer)
