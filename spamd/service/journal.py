"""Reading recent mail. Call `Service.flush` first to see what this worker has only just scanned."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from spamd.core import SITE, Lesson
from spamd.filter import Filter
from spamd.journal.comparison import Comparison, Right
from spamd.journal.recent import Entry, Recent, Ruling, decode_entry
from spamd.journal.searching import Copy, Found, Query, copies, rulings_of, search
from spamd.service.operations import Operations, in_thread

PAGE = 50
_MAX_QUEUED = 500
"""How many unsure messages without a mark are put first."""


class Row(NamedTuple):
    """A message, as one user sees it."""

    entry: Entry
    copy: Copy | None
    """Whose ruling this is. Without one, it is the ruling for all recipients."""
    ruling: Ruling
    copies: list[Copy]
    lesson: Lesson | None


class Results(NamedTuple):
    rows: list[Row]
    order: list[str]
    """The ids of all that match: unsure mail without a mark, then the rest, each newest first."""
    queued: int
    """How many of them are unsure and have no mark."""
    page: int
    pages: int


class Disagreements(NamedTuple):
    rows: list[tuple[Row, Right]]
    has_older: bool
    counts: Counter[tuple[str, Right]]
    """Of all disagreements, by which filter flagged the message and which was right."""


class JournalOperations(Operations):
    def __init__(
        self, filter: Filter, threads: ThreadPoolExecutor, recent: Recent, comparison: Comparison
    ) -> None:
        super().__init__(filter, threads)
        self._recent, self._comparison = recent, comparison
        self.activity = recent.activity

    @in_thread
    def search(self, query: Query, page: int = 0, wanted: Sequence[str] | None = None) -> Results:
        """The rows are those of one page, or else those with the `wanted` ids."""
        found = {each.entry.id: each for each in search(self._recent, self._recent.entries(), query)}
        queued = self._unmarked([key for key, each in found.items() if each.verdict == "unsure"], query.user)
        order = sorted(found, key=lambda identity: identity not in queued)
        pages = max(1, -(-len(order) // PAGE))
        page = min(page, pages - 1)
        shown = order[page * PAGE :] if wanted is None else wanted
        rows = self._rows([found[identity] for identity in shown[:PAGE] if identity in found], query.user)
        return Results(rows, order, len(queued), page, pages)

    @in_thread
    def disagreements(self, before: float, right: str | None) -> Disagreements:
        """One page of those from `before` a time, so that marking them shifts no later page."""
        found = self._comparison.disagreements()
        listed = [each for each in found if each.entry.time < before and right in (None, each.right)]
        rows = self._rows([Found(each.entry) for each in listed[:PAGE]], SITE)
        shown = [(row, each.right) for row, each in zip(rows, listed, strict=False)]
        counts = Counter((each.flagged_by, each.right) for each in found)
        return Disagreements(shown, len(listed) > PAGE, counts)

    @in_thread
    def recipients(self, identity: str) -> dict[Copy, Ruling]:
        return rulings_of(self._recent, copies(self._recent, [identity])[identity])

    @in_thread
    def subjects(self, identities: Sequence[str]) -> dict[str, str]:
        records = self._filter.store.fetch("recent", identities) if identities else ()
        return {record.key: decode_entry(record.summary).subject for record in records if record}

    @in_thread
    def users(self) -> list[str]:
        """Those who have lessons, got recent mail or are named in the settings."""
        filter, settings, entries = self._filter, self._filter.settings, self._recent.entries()
        users = {user for entry in entries for user in entry.users}
        for delivery in self._recent.deliveries({entry.id for entry in entries}):
            users.update(each.user for each in delivery.recipients)
        users.update(map(filter.users.resolve, (*settings.users.trusted, *settings.policy.user_thresholds)))
        return sorted((users | filter.store.users() | filter.users.named) - {SITE})

    def _rows(self, found: Sequence[Found], user: str) -> list[Row]:
        identities = [each.entry.id for each in found]
        lessons, everyone = self._lessons(identities, user), copies(self._recent, identities)
        rulings = rulings_of(self._recent, [each.copy for each in found if each.copy])
        rows = []
        for each in found:
            entry, copy = each.entry, each.copy if each.copy in rulings else None
            ruling = rulings[copy] if copy else entry.ruling
            rows.append(Row(entry, copy, ruling, everyone[entry.id], lessons.get(entry.id)))
        return rows

    def _unmarked(self, unsure: list[str], user: str) -> set[str]:
        unmarked: list[str] = []
        for start in range(0, len(unsure), 2 * PAGE):
            identities = unsure[start : start + 2 * PAGE]
            marked = self._lessons(identities, user)
            unmarked += [identity for identity in identities if identity not in marked]
            if len(unmarked) >= _MAX_QUEUED:
                break
        return set(unmarked[:_MAX_QUEUED])

    def _lessons(self, identities: Sequence[str], user: str) -> dict[str, Lesson]:
        keys = [(user, identity) for identity in identities]
        return {each.identity: each for each in self._filter.store.look(keys).lessons if each} if keys else {}
