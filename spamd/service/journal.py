"""Reading the journal, for the console and the API."""

import itertools
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from spamd.access.scope import POSTMASTER, Scope
from spamd.core import SITE, Lesson
from spamd.filter import Filter
from spamd.journal.comparison import SECONDS_COMPARED, Comparison, Disagreement, Right
from spamd.journal.journal import Journal
from spamd.journal.report import Report, Span, report_of
from spamd.journal.rows import DAY, Gap, JournalUnavailable, Query, Row, bare_message_id, storable
from spamd.journal.tracing import within
from spamd.metrics import Metrics
from spamd.service.recorder import Recorder

PAGE = 50
MOST_LISTED = 2_000
_MOST_QUEUED = 500
"""How many unsure copies without a mark are put first."""
_MOST_WORDS, _ROWS_FOR_USERS = 16, 20_000


class Marked(NamedTuple):
    row: Row
    user: str
    """Whom a mark on it is for."""
    lesson: Lesson | None


class Results(NamedTuple):
    first_page: list[Marked]
    order: list[int]
    """The rows' numbers: unsure mail without a mark, then the rest, each newest first."""
    queued: int
    """How many of them are unsure and have no mark."""
    names_recipient: bool


class Disagreements(NamedTuple):
    rows: list[tuple[Marked, Right]]
    has_older: bool
    counts: Counter[tuple[str, Right]]
    """By which filter flagged the message and which was right."""
    messages: Counter[str]
    """As `Journal.compared` counts them."""


class State(NamedTuple):
    activity: dict[int, dict[str, int]] | None
    """It is counted only for the whole site."""
    newest: int
    """The number of the newest row."""
    gaps: list[Gap]


class JournalOperations:
    """Any of them may raise StoreUnavailable."""

    def __init__(self, filter: Filter, recorder: Recorder, metrics: Metrics) -> None:
        self._filter, self._recorder, self._read = filter, recorder, recorder.read
        self._comparison = Comparison(filter.history, recorder.journal)
        self._disagreements = metrics.gauge(
            "disagreements",
            "Messages that only one filter flagged, by which one the marks show to be right.",
            "livemax",
            "flagged_by",
            "right",
        )
        self._measure([])

    async def trace(self, query: Query, most: int, scope: Scope = POSTMASTER) -> tuple[list[Row], list[Gap]]:
        query = within(query, scope, self._filter.users)
        rows, gaps = await self._read(lambda it: (it.newest(query, most), it.gaps(query.since, query.until)))
        return rows, _gaps_for(scope, gaps)

    async def report(self, span: Span, domain: str | None, scope: Scope = POSTMASTER) -> Report:
        domain = within(Query(domain=domain), scope, self._filter.users).domain
        report = await self._read(lambda journal: report_of(journal, span, domain))
        return replace(report, gaps=_gaps_for(scope, report.gaps))

    async def search(
        self, text: str, verdict: str, marks_for_recipients: bool, scope: Scope = POSTMASTER
    ) -> Results:
        """Text that is a whole address, user or id finds just that. Any other is looked for as words."""
        self._filter.require_store()

        def search(journal: Journal) -> Results:
            meanings = list(self._meanings(text, self._all_of(scope)))
            if not (queries := [each for each in meanings[:-1] if journal.newest(each, 1)]):
                queries = meanings[-1:]

            def newest(verdict: str, most: int) -> list[Row]:
                found = [journal.newest(replace(each, verdict=verdict), most) for each in queries]
                rows = {row.number: row for row in itertools.chain(*found)}.values()
                return sorted(rows, key=lambda row: (-row.time, -row.number))[:most]

            unsure = newest("unsure", MOST_LISTED) if verdict in ("", "unsure") else []
            marked = self._with_marks([row for row in unsure if row.words], marks_for_recipients, scope)
            queued = [each.row for each in marked if not each.lesson][:_MOST_QUEUED]
            rows = {row.number: row for row in (*queued, *newest(verdict, MOST_LISTED))}
            first_page = self._with_marks(list(rows.values())[:PAGE], marks_for_recipients, scope)
            return Results(first_page, list(rows), len(queued), any(each.user for each in queries))

        return await self._read(search)

    async def page(
        self, numbers: Sequence[int], marks_for_recipients: bool, scope: Scope = POSTMASTER
    ) -> list[Marked]:
        self._filter.require_store()
        return await self._read(
            lambda it: self._with_marks(
                it.numbered(numbers[:PAGE], self._all_of(scope)), marks_for_recipients, scope
            )
        )

    async def disagreements(self, before: float, right: str | None, ids: set[str] | None) -> Disagreements:
        """One page of those from `before` a time, so that marking them shifts no later page.

        With `ids`, only those messages.
        """
        self._filter.require_store()

        def read(journal: Journal) -> Disagreements:
            counts = self._measure(found := self._comparison.disagreements())
            listed = [each for each in found if each.row.time < before and right in (None, each.right)]
            listed = [each for each in listed if ids is None or each.row.id in ids]
            rows = self._with_marks([each.row for each in listed[:PAGE]], False, POSTMASTER)
            shown = [(row, each.right) for row, each in zip(rows, listed, strict=False)]
            messages = journal.compared(time.time() - SECONDS_COMPARED)
            return Disagreements(shown, len(listed) > PAGE, counts, messages)

        return await self._read(read)

    async def measure_disagreements(self) -> None:
        self._filter.require_store()
        await self._read(lambda _: self._measure(self._comparison.disagreements()))

    async def state(self, scope: Scope = POSTMASTER) -> State:
        def read(journal: Journal) -> State:
            newest = journal.newest(replace(self._all_of(scope), with_outbound=False), 1)
            gaps = _gaps_for(scope, journal.gaps(time.time() - 14 * DAY))
            activity = journal.hourly_counts() if scope.role == "site" else None
            return State(activity, newest[0].number if newest else 0, gaps)

        return await self._read(read)

    async def subjects(self, identities: Sequence[str], scope: Scope = POSTMASTER) -> dict[str, str]:
        """While the journal is away there are none."""
        try:
            return await self._read(lambda journal: journal.subjects(identities, self._all_of(scope)))
        except JournalUnavailable:
            return {}

    async def users(self, scope: Scope = POSTMASTER) -> list[str]:
        """Those who have lessons, have just had mail or are named in the settings."""
        filter, settings = self._filter, self._filter.settings
        filter.require_store()
        users = await self._read(
            lambda journal: journal.recent_users(_ROWS_FOR_USERS, self._all_of(scope)) | filter.store.users()
        )
        users.update(map(filter.users.resolve, (*settings.users.trusted, *settings.policy.user_thresholds)))
        return sorted(
            each for each in users | filter.users.named if each and scope.covers(each, filter.users)
        )

    def _all_of(self, scope: Scope) -> Query:
        return within(Query(with_checked=True), scope, self._filter.users)

    def _meanings(self, text: str, anything: Query) -> Iterator[Query]:
        """What a search may stand for. The last takes it as words."""
        words = storable(text).split()[:_MOST_WORDS]
        if len(words) == 1:
            bare = words[0].strip("<>") or words[0]
            if anything.user is None:
                yield replace(anything, user=self._filter.users.resolve(bare))
            yield replace(anything, sender=bare)
            yield replace(anything, queue_id=bare.rstrip(":") or bare)
            yield replace(anything, message_id=bare_message_id(bare))
            if re.fullmatch("[0-9a-f]{8,32}", bare.lower()):
                yield replace(anything, id=bare.lower())
        yield replace(anything, words=tuple(word.casefold() for word in words), with_outbound=False)

    def _with_marks(self, rows: Sequence[Row], for_recipients: bool, scope: Scope) -> list[Marked]:
        keys = [(row.user if for_recipients else SITE, row.id) for row in rows]
        lessons = self._filter.store.lessons_at(keys)
        return [
            Marked(row, user, lesson if scope.covers(user, self._filter.users) else None)
            for row, (user, _), lesson in zip(rows, keys, lessons, strict=True)
        ]

    def _measure(self, found: list[Disagreement]) -> Counter[tuple[str, Right]]:
        counts = Counter((each.flagged_by, each.right) for each in found)
        for labels in itertools.product(("spamd", "other"), get_args(Right)):
            self._disagreements.labels(*labels).set(counts[labels])
        return counts


def _gaps_for(scope: Scope, gaps: list[Gap]) -> list[Gap]:
    return gaps if scope.role == "site" else [gap._replace(rows=0) for gap in gaps]
