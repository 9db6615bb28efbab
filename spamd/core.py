"""The words that every layer shares: features, lessons, counts and verdicts."""

import math
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

SLOTS = 1 << 22
"""Features hash into this many slots, so memory has a ceiling however many words exist."""

MAX_WEIGHT = 255
"""Only a lesson that has to settle a wave can weigh more."""
TALLY_SIZE = 256
SITE = ""
"""The user name of lessons that belong to the whole site."""

Slots = NDArray[np.uint32]
Kind = Literal["spam", "ham", "unsure", "unscored"]
Reason = Literal[
    "virus",
    "test",
    "exempt",
    "marked",
    "blocked",
    "attachment",
    "allowed",
    "rule",
    "impersonation",
    "reply",
    "upstream",
    "correspondent",
    "checks",
    "model",
    "notice",
]
"""What a verdict comes from. Where findings disagree, the earlier reason wins."""
Action = Literal["deliver", "defer", "reject"]
"""What a front should do with a message. One that cannot reject it delivers it, flagged."""
Fate = Literal["delivered", "rejected", "deferred"]
"""What became of one recipient's copy."""
Outcome = Literal["learned", "relabelled", "renewed", "unchanged", "forgotten"]
ModelKind = Literal["both", "bernoulli", "multinomial"]


class Label(IntEnum):
    """A class of mail. Its value is its index in every array of counts."""

    HAM = 0
    SPAM = 1

    def __str__(self) -> str:
        return self.name.lower()


class Arrival(msgspec.Struct, frozen=True):
    """What a front knows of a message beside its bytes. What its protocol does not say stays empty."""

    peer: str = ""
    """The IP address of the client that handed the message to the site."""
    helo: str = ""
    sender: str | None = None
    """The envelope sender. A bounce has the empty one, so None stands for unknown."""
    recipients: tuple[str, ...] = ()
    """Addresses or user names."""
    direction: Literal["inbound", "outbound"] = "inbound"
    login: str = ""
    """The name under which the client signed in to the mail server."""
    known_local: frozenset[str] = frozenset()
    """The recipients of whom the front knows that their mailboxes are at the site."""


class Recipient(NamedTuple):
    address: str
    """As the envelope had it."""
    user: str
    """Whose lessons and lists apply."""


class Features(msgspec.Struct, frozen=True, eq=False):
    """What the tokeniser saw in one message."""

    version: int
    slots: Slots
    """Distinct and ascending, each below SLOTS."""
    groups: NDArray[np.uint8]
    """For each slot, the part of the message that it came from."""


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a change to the ledger came from."""

    source: str = "unknown"
    """One of the words that docs/operate/history.md lists."""
    batch: str = ""
    """The same for all changes of one command."""
    actor: str = ""
    """Who made it, if spamd knows: the holder of a token, or a login in the shell."""


@dataclass(frozen=True, slots=True, eq=False)
class Lesson:
    """One piece of feedback, holding all that is needed to undo it."""

    identity: str
    user: str
    label: Label
    time: float
    version: int
    slots: Slots
    weight: int
    """What each slot gains. At 0 the lesson is personal and no shared count changes."""
    tally: NDArray[np.int32]
    """What the lesson adds to the first entries of `Counts.tally`. Scoring gives them their meaning."""
    pull: float = 0.0
    """From 0 to 1, how far the shared model leaned the other way when a user taught it."""
    source: str = "unknown"
    batch: str = ""
    seal: bytes = b""
    """Its message's seal. Lessons of format 1 have none."""
    is_personal: bool = False
    """Whether it was taught for its user alone. Others have no weight if they are held, or are repeats."""
    groups: bytes = b""
    """Only a held lesson keeps `Features.groups`, as it must be scored again before it is released."""
    author: bytes = b""
    """Of a user's spam lesson, who wrote the message, as `senders.marked.digests_of` gives it."""

    @property
    def is_held(self) -> bool:
        """Whether it counts for its user alone until others agree."""
        return bool(self.groups)

    @property
    def features(self) -> Features:
        """Of a held lesson."""
        return Features(self.version, self.slots, np.frombuffer(self.groups, np.uint8))


class Counts(msgspec.Struct, frozen=True, eq=False):
    """The sum of the shared lessons, as far as one message needs it."""

    cells: NDArray[np.uint32]
    """A row per slot asked for: ham lessons, spam lessons, ham weight, spam weight."""
    lessons: tuple[int, int]
    tally: NDArray[np.int64]
    """TALLY_SIZE sums."""


class Clue(msgspec.Struct, frozen=True):
    token: str
    weight: float


@dataclass(frozen=True, slots=True)
class Breakdown:
    """The clues' weights and the remainder add up to the score."""

    clues: tuple[Clue, ...]
    remainder: float
    opinions: dict[str, float] = field(default_factory=dict)
    """The log-odds that each model would give alone."""

    def as_json(self) -> dict[str, Any]:
        clues = [{"token": clue.token, "weight": clue.weight} for clue in self.clues]
        return {"clues": clues, "remainder": self.remainder, "models": self.opinions}


class Sign(NamedTuple):
    """A kind of finding that is evidence. Its weight starts at the prior, and follows the site's own mail."""

    name: str
    prior: float
    """In log-odds of spam."""
    family: str
    """Signs that tend to come together share one. The strongest of them counts, and little more."""

    def found(self, detail: str) -> "Finding":
        return Finding(self.name, detail, self.prior, sign=self)


@dataclass(frozen=True, slots=True)
class Finding:
    """What a check beside the model found out about a message. The policy decides what follows."""

    name: str
    detail: str
    """A clause for the explanation, such as "this user marked this message as spam"."""
    weight: float = 0.0
    """What it adds to the log-odds of spam."""
    allows: tuple[Kind, ...] = ()
    """If not all verdicts fit it: the one that settles the matter, or `unsure` and one other."""
    reason: Reason = "checks"
    """Its rank among the findings that allow only some verdicts."""
    action: Action = "deliver"
    """What it asks for. A rejection is made only if the verdict is spam."""
    recipient: Recipient | None = None
    """The one recipient for whom it holds, or None for all."""
    sign: Sign | None = None
    can_refuse: bool = True
    """If not, it may flag a message, but that is refused only if it would be without this finding."""
    is_the_sites: bool = True
    """If not, it comes from a list or a rule of one user or domain."""

    @classmethod
    def settling(
        cls, reason: Reason, kind: Kind, detail: str, recipient: Recipient | None = None
    ) -> "Finding":
        return cls(reason, detail, allows=(kind,), reason=reason, recipient=recipient)

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "weight": self.weight, "detail": self.detail}


class Verified(NamedTuple):
    """What spamd's own checks of the sender came to. The first four are result words of RFC 8601."""

    spf: str
    dkim: str
    dmarc: str
    arc: str
    report: str
    """The same with the domains concerned, as in Authentication-Results."""
    author: str
    """The domain that `dmarc` is about."""
    request: str
    """What that domain asks for mail that fails: none, quarantine or reject."""

    def as_json(self) -> dict[str, str]:
        return {"spf": self.spf, "dkim": self.dkim, "dmarc": self.dmarc, "arc": self.arc}


class Verdict(msgspec.Struct, frozen=True):
    kind: Kind
    score: float
    """The log-odds of spam, also while the filter abstains."""
    identity: str
    explanation: Breakdown | None = None
    reason: Reason = "model"
    model_score: float = 0.0
    """The score before any finding moved it."""
    findings: tuple[Finding, ...] = ()
    cause: str = ""
    """Why the verdict is not simply what the score and the findings' weights add up to, if it is not."""
    action: Action = "deliver"
    verified: Verified | None = None

    @property
    def probability(self) -> float | None:
        return None if self.kind == "unscored" else 0.5 + 0.5 * math.tanh(self.score / 2)

    def as_json(self) -> dict[str, Any]:
        plain: dict[str, Any] = {
            "verdict": self.kind,
            "probability": self.probability,
            "score": self.score,
            "id": self.identity,
            "reason": self.reason,
            "model_score": self.model_score,
            "findings": [finding.as_json() for finding in self.findings],
            "action": self.action,
        }
        if self.verified:
            plain["authentication"] = self.verified.as_json()
        return plain | self.explanation.as_json() if self.explanation else plain
