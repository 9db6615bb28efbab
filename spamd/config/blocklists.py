"""The [[blocklist]] tables: DNS lists of client addresses or of domains (RFC 5782)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta

from spamd.config.addresses import Networks
from spamd.config.rules import Name, Weight

MAX_BLOCKLISTS = 20

Zone = Annotated[
    str,
    Meta(
        pattern=r"(?a)^(?=.{,150}\Z)[\w-]{1,63}(\.[\w-]{1,63})*\.?\Z",
        description="a name in the DNS, such as bl.example",
    ),
]
_PLAIN_WORD = re.compile(r"[a-z]{1,8}(-?\d)?")


@dataclass(frozen=True, slots=True)
class BlocklistSettings:
    zone: Zone = field(repr=False)
    """It may hold a secret key, so show `label` in its place."""
    kind: Literal["address", "domain"] = "address"
    weight: Weight = 3.0
    name: Name = ""
    codes: Networks = field(default_factory=Networks.parse)
    """The answers that count. If there are none, any listing does."""
    bits: Annotated[int, Meta(ge=0, le=255, description="a number from 0 to 255")] = 0
    """If not 0, an answer counts only if its last number has one of these bits."""
    test_domain: Zone = "test"
    """The one that a list of domains always names."""

    @property
    def label(self) -> str:
        """Its name, or else its zone with a star for each part that might be a key."""
        *front, owner, top = ["", *self.zone.lower().rstrip(".").split(".")]
        shown = [part if _PLAIN_WORD.fullmatch(part) else "*" for part in front if part]
        return self.name or ".".join([*shown, owner, top]).lstrip(".")


def blocklist_conflicts(lists: Sequence[BlocklistSettings]) -> Iterator[str]:
    if len(lists) > MAX_BLOCKLISTS:
        yield f"there may be at most {MAX_BLOCKLISTS} [[blocklist]] tables"
    labels = [each.label for each in lists]
    for each in lists:
        where = f'[[blocklist]] "{each.label}"'
        if labels.count(each.label) > 1:
            yield f"{where} stands twice; give each a name of its own"
        if not each.weight:
            yield f"{where} has the weight 0, so it could do nothing"
        if not all(str(code).startswith("127.") for code in each.codes.members):
            yield f"{where}: codes are the list's answers, such as 127.0.0.2"
        if each.kind == "address" and each.test_domain != "test":
            yield f'{where}: test_domain needs kind = "domain"'
