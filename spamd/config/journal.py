"""The [journal] section."""

from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

DatabaseUrl = Annotated[str, Meta(description="the URL of a SQLite file or a PostgreSQL database")]
Days = Annotated[float, Meta(ge=0, le=3_650, description="a number of days from 0 to 3650")]
Megabytes = Annotated[int, Meta(ge=1, le=10_000_000, description="a number from 1 to 10000000")]


@dataclass(frozen=True, slots=True)
class JournalSettings:
    url: DatabaseUrl = field(default="", repr=False)
    content_days: Days = 7.0
    days: Days = 90.0
    total_days: Days = 730.0
    max_megabytes: Megabytes = 4_000
