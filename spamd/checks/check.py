"""What a check is, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import Arrival, Finding, Label, Recipient, Sign, Verified
from spamd.dns.lookups import Lookups
from spamd.dns.resolver import Resolver
from spamd.mail.content import Mail
from spamd.mail.other_filters import OtherVerdict, other_verdict
from spamd.senders.addresses import From, read_from
from spamd.senders.authentication import Believed, Standing
from spamd.senders.author import Author
from spamd.senders.client import Client

Findings = Iterable[Finding]
Waiting = Coroutine[Any, Any, Findings]


class Lookup(Protocol):
    """A number for each key, which is 0 if there is none. It is false if it is known to hold nothing."""

    @property
    def shapes(self) -> frozenset[str] | None:
        """The shapes of key that it may hold, if it knows. For the lists, these are prefix lengths."""

    def get_all(self, keys: Sequence[str]) -> list[float]: ...

    def __bool__(self) -> bool: ...


@dataclass(frozen=True, slots=True)
class Site:
    """What checks know of the site. In a daemon, all of it is in memory."""

    settings: Settings
    users: Users
    lists: Lookup
    """The Rule of each entry of the allow and block lists."""
    sent: Lookup
    """When each fact about outgoing mail was stored."""
    mark_on: Callable[[Mail, str], Label | None]
    """The label that a user gave this very message."""
    has_marked: Callable[[str, bytes], bool]
    """Whether a user has marked as spam any mail of the author or party that has this digest."""
    resolver: Resolver


@dataclass(slots=True)
class Case:
    """One message while it is checked."""

    mail: Mail
    arrival: Arrival
    chunks: Callable[[], Iterable[bytes]]
    """Gives the message's raw bytes, from the first."""
    recipients: Sequence[Recipient]
    """Never empty: mail for nobody in particular is judged for the site."""
    deadline: float
    """By time.monotonic. A check that still waits then is cancelled."""
    client: Client | None
    """The machine outside the site that handed it in. If none is known, nothing may be looked up."""
    dns: Lookups
    inbound_for: Sequence[Recipient]
    """The recipients to whom it comes from outside: all of inbound mail, and other customers of outgoing."""
    fields: dict[bytes, bytes] = field(init=False)
    """The first value of each header field."""
    sender: From = field(init=False)
    other_verdict: OtherVerdict = field(init=False)
    """What another filter has said of it."""
    believed: Believed = Believed()  # noqa: RUF009
    """The results of authentication. Like `standing`, it is known from the second stage on."""
    standing: Standing = "unknown"
    """What those results say about the From address."""
    verified: Verified | None = None
    """Only if spamd itself checked the sender."""
    findings: list[Finding] = field(default_factory=list)
    looked_for: set[Sign] = field(default_factory=set)
    """The signs that would have been found if the message had them."""
    virus_scan: str = ""
    """What clamd made of it, if it was asked."""
    unfinished: list[str] = field(default_factory=list)
    """The checks that failed or were late."""

    def __post_init__(self) -> None:
        self.fields = dict(reversed(self.mail.fields))
        self.sender = read_from(self.mail, [value for name, value in self.mail.fields if name == b"from"])
        self.other_verdict = other_verdict(self.mail)

    @property
    def author(self) -> Author:
        reply_to, list_post = (self.fields.get(name, b"")[:200] for name in (b"reply-to", b"list-post"))
        return Author(
            self.sender.address,
            self.standing == "passed",
            self.believed.server_ids,
            self.believed.other_server_id,
            (reply_to + b", " + list_post).strip(b", ").decode(errors="replace"),
        )


class Check(ABC):
    """It is made anew whenever the settings are loaded."""

    sees_outgoing_mail: ClassVar[bool] = False
    signs: Sequence[Sign] = ()
    """The weighted findings that it can make. When it has looked for them, it adds them to `looked_for`."""

    def __init__(self, site: Site) -> None:
        self.site = site

    @property
    def is_on(self) -> bool:
        """Whether these settings give it anything to do."""
        return True

    @abstractmethod
    def run(self, case: Case) -> Findings | Waiting:
        """A check that has to wait is `async`. One that need not wait this time may answer at once."""
