"""The figures of a span of days, for the site or for one domain."""

import calendar
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple, Self, get_args

from spamd.core import Fate, Kind
from spamd.errors import SettingsError
from spamd.journal.journal import Journal
from spamd.journal.rows import Gap, Query, day_of
from spamd.journal.wording import gap_in_words

VERDICTS: tuple[Kind, ...] = ("ham", "unsure", "spam", "unscored")
_TOP_SENDERS, _MOST_DAYS = 20, 3_660


class Span(NamedTuple):
    """Whole days in this machine's time zone, both included."""

    first: date
    last: date

    @classmethod
    def typed(cls, month: str | None, since: str | None, until: str | None) -> Self:
        """With nothing given, this month so far."""
        today = date.today()
        if month is not None:
            if since is not None or until is not None:
                raise SettingsError("give a month or a span of days, not both")
            if not (parts := re.fullmatch(r"(\d{4})[-/.](0?[1-9]|1[0-2])", month.strip())):
                raise SettingsError("write the month as YYYY-MM, such as 2026-11")
            first = _day(f"{parts[1]}-{parts[2]:0>2}-01")
            return cls(first, first.replace(day=calendar.monthrange(first.year, first.month)[1]))
        last = today if until is None else _day(until)
        first = last.replace(day=1) if since is None else _day(since)
        if first > last:
            raise SettingsError("the first day is later than the last")
        if (last - first).days >= _MOST_DAYS:
            raise SettingsError("a report covers at most ten years")
        return cls(first, last)

    @property
    def days(self) -> list[str]:
        return [str(self.first + timedelta(number)) for number in range((self.last - self.first).days + 1)]

    @property
    def seconds(self) -> tuple[float, float]:
        start, end = datetime.combine(self.first, time.min), datetime.combine(self.last, time.max)
        return start.timestamp(), end.timestamp()


class Section(NamedTuple):
    """One table of a report, as every format shows it."""

    title: str
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    """A name, and then numbers."""


@dataclass(frozen=True, slots=True)
class Report:
    span: Span
    domain: str | None
    totals: dict[str, Counter[str]]
    """By kind and name."""
    by_day: dict[str, Counter[str]]
    """The verdicts of each day."""
    senders: list[tuple[str, int, int]]
    senders_since: str | None
    """The day of the journal's oldest row, if the span has mail from before it."""
    gaps: list[Gap]

    @property
    def title(self) -> str:
        return f"Mail for {self.domain or 'the whole site'}, {self.span.first} to {self.span.last}"

    @property
    def notes(self) -> list[str]:
        notes = ["A message counts once for each recipient, and a deferred one only when it comes again."]
        if self.senders_since:
            notes.append(f"Senders are known only from {self.senders_since}.")
        return notes + [f"Senders are incomplete: {gap_in_words(gap)}." for gap in self.gaps[-3:]]

    def as_json(self) -> dict[str, Any]:
        totals = self.totals
        return {
            "first_day": str(self.span.first),
            "last_day": str(self.span.last),
            "domain": self.domain,
            "messages": {name: totals["verdict"][name] for name in VERDICTS},
            "outcomes": {name: totals["outcome"][name] for name in get_args(Fate)},
            "refusals": dict(totals["refusal"].most_common()),
            "reasons": dict(totals["reason"].most_common()),
            "corrections": {
                "missed_spam": totals["correction"]["spam"],
                "wrongly_flagged": totals["correction"]["ham"],
            },
            "outgoing": totals["other"]["outgoing"],
            "checked": totals["other"]["checked"],
            "checks": [
                {"name": name, "found": found, "caught": totals["caught"][name]}
                for name, found in totals["found"].most_common()
            ],
            "top_senders": [
                dict(zip(("sender", "messages", "spam"), each, strict=True)) for each in self.senders
            ],
            "days": [
                {"day": day} | {name: each[name] for name in VERDICTS} for day, each in self.by_day.items()
            ],
            "gaps": [gap._asdict() for gap in self.gaps],
        }

    def sections(self) -> list[Section]:
        """The last is the table of days."""
        facts = self.as_json()
        corrections = [(name.replace("_", " "), count) for name, count in facts["corrections"].items()]
        others = [("outgoing", facts["outgoing"]), ("only checked over HTTP", facts["checked"])]
        return [
            Section("Verdicts", ("verdict", "messages"), list(facts["messages"].items())),
            Section("What became of them", ("outcome", "messages"), list(facts["outcomes"].items())),
            Section("Why mail was rejected", ("reason", "messages"), list(facts["refusals"].items())),
            Section("What decided the verdicts", ("reason", "messages"), list(facts["reasons"].items())),
            Section("Corrections", ("mistake", "lessons"), corrections),
            Section("Other mail", ("kind", "messages"), others),
            Section(
                "What the checks found", ("finding", "messages", "judged spam"), _values(facts["checks"])
            ),
            Section("Top senders", ("sender", "messages", "judged spam"), list(self.senders)),
            Section("Each day", ("day", *VERDICTS), _values(facts["days"])),
        ]


def report_of(journal: Journal, span: Span, domain: str | None) -> Report:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    by_day = {day: Counter[str]() for day in span.days}
    first, last = map(str, span)
    for (day, kind, name), count in sorted(journal.daily_totals(first, last, domain).items()):
        totals[kind][name] += count
        if kind == "verdict":
            by_day[day][name] = count
    since, until = span.seconds
    query = Query(domain=domain, since=since, until=until, with_outbound=False)
    oldest = day_of(journal.begins() or datetime.now().timestamp())
    senders_since = oldest if any(counts for day, counts in by_day.items() if day < oldest) else None
    senders = journal.top_senders(query, _TOP_SENDERS)
    return Report(span, domain, totals, by_day, senders, senders_since, journal.gaps(since, until))


def _values(records: list[dict[str, Any]]) -> list[tuple[Any, ...]]:
    return [tuple(each.values()) for each in records]


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise SettingsError("write a day as YYYY-MM-DD, such as 2026-11-30") from None
    if not 1971 <= day.year <= 2999:
        raise SettingsError("give a year from 1971 to 2999")
    return day
