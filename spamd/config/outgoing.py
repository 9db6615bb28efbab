"""The [outgoing] section: how many recipients each user may write to in an hour. 0 means no limit."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

_Limit = Annotated[int, Meta(ge=0, le=10_000_000, description="a number from 0 to 10000000")]


@dataclass(frozen=True, slots=True)
class OutgoingSettings:
    max_spam_recipients: _Limit = 100
    max_recipients: _Limit = 0
