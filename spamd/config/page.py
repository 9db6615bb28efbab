"""The [page] and [notices] sections: each user's own page, and the mail that spamd itself sends them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from spamd.config.addresses import Address, Networks

PLAIN_ADDRESS = re.compile(r"^[\w.+='&-]+@[\w.-]+\Z")
Rhythm = Literal["off", "daily", "weekly"]
_Url = Annotated[
    str,
    Meta(
        pattern=r"^(?i:https?)://(?:[\w.-]+|\[[\w:.]+\])(?::\d{1,5})?(?:/[A-Za-z0-9._~/-]*)?\Z",
        description="the page's public address, such as https://junk.example.org/",
    ),
]
_Header = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+\Z", description="a name such as Remote-User")]
_Sender = Annotated[str, Meta(pattern=PLAIN_ADDRESS.pattern, description="a bare address: junk@example.org")]
_Hour = Annotated[int, Meta(ge=0, le=23, description="an hour from 0 to 23")]


@dataclass(frozen=True, slots=True)
class PageSettings:
    listen: Address | None = None
    url: _Url | None = None
    proxies: Networks = field(default_factory=Networks.parse)
    user_header: _Header | None = None

    @property
    def home(self) -> str:
        """Where browsers find the page, ending in a slash. It is empty if there is no page."""
        if self.url:
            return self.url.rstrip("/") + "/"
        return f"http://{self.listen}/" if self.listen else ""

    def conflicts(self) -> Iterator[str]:
        if not self.listen:
            if self.proxies.members or (self.user_header and not self.url):
                yield "[page] proxies and user_header do nothing without listen"
        elif not self.url and self.listen.host in ("", "0.0.0.0", "::"):
            yield "[page] needs a url, since no link can point to that listen address"
        elif self.user_header and not (self.proxies.members or self.listen.path):
            yield "[page] user_header needs proxies, the addresses from which it is believed"
        elif any(network.prefixlen == 0 for network in self.proxies.members):
            yield "[page] proxies covers every address, so anyone could pass for a proxy; name yours alone"


@dataclass(frozen=True, slots=True)
class NoticeSettings:
    sender: _Sender | None = None
    relay: Address = Address("127.0.0.1", 25)
    relay_tls: bool = False
    domains: tuple[str, ...] = ()
    digest: Rhythm = "off"
    digest_hour: _Hour = 7

    def conflicts(self) -> Iterator[str]:
        if not self.sender and self != NoticeSettings():
            yield "[notices] needs a sender, the address that digests and sign-in links come from"
        if self.relay.path:
            yield "[notices] relay must be HOST:PORT"
        for domain in self.domains:
            if not re.fullmatch(r"@?[\w-]+(\.[\w-]+)+", domain):
                yield f'[notices] domains: "{domain}" is not one domain such as example.org'
