"""What the journal holds and is asked. Nothing here needs the database, so importing it costs little."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from spamd.core import Fate, Features, Kind, Reason
from spamd.errors import StoreUnavailable
from spamd.senders.author import Author

DAY = 86_400
CopyOutcome = Fate | Literal["checked", "unknown"]
"""A message that was only `checked`, over HTTP, is no delivery. Carried-over mail has `unknown`."""
Direction = Literal["inbound", "internal", "outbound"]
"""An `internal` copy goes from one of the site's users to another."""
TotalKind = Literal["verdict", "outcome", "reason", "refusal", "found", "caught", "correction", "other"]
"""The kinds of daily total. docs/reference/commands.md says what a report makes of them."""


class JournalUnavailable(StoreUnavailable):
    """The journal is away, full or read-only."""


class Content(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """All of a row that may hold words from the message. It goes long before the rest."""

    subject: str = ""
    sender: str = ""
    """The From field as it was written."""
    cause: str = ""
    details: list[str] = []
    """One for each of the row's findings."""
    clues: list[tuple[str, float]] = []
    remainder: float = 0.0


class Row(msgspec.Struct, kw_only=True, gc=False):
    """One recipient's copy of one delivery. The fields are the columns of `tables.copies`, in order."""

    time: float
    id: str
    queue_id: str = ""
    message_id: str = ""
    direction: Direction = "inbound"
    client: str = ""
    helo: str = ""
    login: str | None = None
    """The user who sent it from the site."""
    sender: str | None = None
    """The envelope's. A bounce has the empty one, so None stands for unknown."""
    author: str = ""
    """The From address."""
    recipient: str = ""
    user: str = ""
    domain: str = ""
    """The recipient's, or of a copy that leaves the site, the sender's."""
    verdict: Kind
    reason: Reason
    score: float
    model_score: float
    outcome: CopyOutcome
    other: str = ""
    """What another filter had said."""
    is_shadow: bool = False
    disagrees: bool = False
    """Whether, in shadow mode, just one of the two filters flagged this copy."""
    findings_json: str = "[]"
    author_json: str = "{}"
    content_json: str | None = None
    words: str | None = None
    """What a search for words looks through. It goes with the content."""
    number: int = 0
    """The database gives it."""

    @property
    def findings(self) -> list[tuple[str, float]]:
        """Names and weights."""
        return msgspec.json.decode(self.findings_json, type=list[tuple[str, float]])

    @property
    def authorship(self) -> Author:
        return msgspec.json.decode(self.author_json, type=Author)

    @property
    def content(self) -> Content | None:
        return msgspec.json.decode(self.content_json, type=Content) if self.content_json else None


class Teachable(NamedTuple):
    """What is needed to teach a message by its id."""

    features: Features
    seal: bytes
    author: str


class Gap(NamedTuple):
    """A time in which rows were lost."""

    since: float
    until: float
    rows: int
    """They are the whole site's, so all but the postmaster are given 0."""


@dataclass(slots=True)
class PendingRows:
    """What is written in one transaction."""

    rows: list[Row] = field(default_factory=list)
    messages: dict[str, tuple[float, bytes, str, bytes]] = field(default_factory=dict)
    """By id: the time, seal, author and encoded features."""
    totals: Counter[tuple[str, str, TotalKind, str]] = field(default_factory=Counter)
    """By day, domain, kind and name."""
    hours: Counter[tuple[int, str]] = field(default_factory=Counter)
    gap: Gap | None = None

    def __bool__(self) -> bool:
        return bool(self.rows or self.totals or self.hours or self.gap)


@dataclass(frozen=True, slots=True)
class Query:
    """The rows that match all that is given."""

    id: str | None = None
    """The whole id, or its first digits."""
    queue_id: str | None = None
    message_id: str | None = None
    user: str | None = None
    sender: str | None = None
    """In the envelope or in From."""
    domain: str | None = None
    verdict: str | None = None
    words: tuple[str, ...] = ()
    """Case-folded. They are looked for in the rows that still have their content."""
    since: float = -math.inf
    until: float = math.inf
    with_checked: bool = False
    with_outbound: bool = True
    only_disagreements: bool = False


def as_json_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def day_of(moment: float) -> str:
    """In this machine's time zone, as YYYY-MM-DD."""
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def hour_of(moment: float) -> int:
    return int(moment) // 3_600 * 3_600


def bare_message_id(text: str) -> str:
    """Without its angle brackets and any comment."""
    inside, bracket, _ = text.partition("<")[2].partition(">")
    return storable((inside if bracket else text).strip())


def storable(text: str) -> str:
    """No longer than the longest address, and without what a database refuses: NUL, and broken Unicode."""
    text = text[:320].replace("\0", "\ufffd")
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def words_of(row: Row, content: Content) -> str:
    """Each address follows a space, so that a search can tell ann@ from joann@."""
    parts = content.subject, content.sender, row.author, row.sender or "", row.recipient, row.user
    return f" {' '.join(parts)} {row.message_id}".casefold()
