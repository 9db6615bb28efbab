"""Writes and reads the journal. Methods block, are safe from threads, and may raise JournalUnavailable."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec
from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Select,
    Table,
    Text,
    func,
    literal_column,
    select,
    tuple_,
)

from spamd.journal.databases import database_at
from spamd.journal.rows import Batch, Gap, Query, Row, Teachable
from spamd.journal.tables import copies, gaps, hours, messages, totals, writers
from spamd.store import codec

_PAGE = 1_000
_FIELDS = Row.__struct_fields__
_IS_DELIVERY = copies.c.outcome != "checked"
_ALL = Query(with_checked=True)


class Journal:
    def __init__(self, place: Path | str) -> None:
        self.database = database = database_at(place)
        self.name = database.name
        self._sql: dict[Table, str] = {}
        self._inserts = {
            copies: copies.insert().inline(),
            gaps: gaps.insert(),
            messages: _replacing(database.insert(messages)),
            totals: _adding(database.insert(totals)),
            hours: _adding(database.insert(hours)),
            writers: _replacing(database.insert(writers), if_greater="batch"),
        }

    def write(self, batch: Batch, writer: str, number: int) -> None:
        """Nothing happens if this writer has already written a batch of this number, or a later one."""
        with self.database.transaction(write=True) as db:
            if not self._insert(db, writers, [(writer, number, time.time())]):
                return
            self._insert(db, copies, [msgspec.structs.astuple(row)[:-1] for row in batch.rows])
            self._insert(db, gaps, [tuple(batch.gap)] if batch.gap else [])
            # In one order, so that two machines never wait for each other's rows.
            self._insert(db, messages, sorted((key, *rest) for key, rest in batch.messages.items()))
            self._insert(db, totals, sorted((*key, count) for key, count in batch.totals.items()))
            self._insert(db, hours, sorted((*key, count) for key, count in batch.hours.items()))

    def _insert(self, db: Connection, table: Table, values: list[tuple[Any, ...]]) -> int:
        """Tuples go straight to the driver, as naming each value would cost more than storing it."""
        if not values:
            return 0
        if table not in self._sql:
            names = table.columns.keys()[: len(values[0])]
            self._sql[table] = str(self._inserts[table].compile(db, column_keys=names))
        return db.exec_driver_sql(self._sql[table], values, {"preserve_rowcount": True}).rowcount

    def newest(self, query: Query, most: int) -> list[Row]:
        """Newest first."""
        order = copies.c.time.desc(), copies.c.number.desc()
        rows = self._rows([each.order_by(*order).limit(most) for each in _searches(query)])
        return rows[::-1][:most]

    def every(self, query: Query) -> Iterator[Row]:
        """Oldest first, a page at a time."""
        order, last = (copies.c.time, copies.c.number), (-math.inf, 0)
        while True:
            searches = _searches(replace(query, since=max(query.since, last[0])))
            pages = [each.where(tuple_(*order) > last).order_by(*order).limit(_PAGE) for each in searches]
            if not (rows := self._rows(pages)[:_PAGE]):
                return
            yield from rows
            last = rows[-1].time, rows[-1].number

    def numbered(self, numbers: Sequence[int], among: Query = _ALL) -> list[Row]:
        """In the order asked for, without those that have gone."""
        search = select(copies).where(copies.c.number.in_(numbers), *_conditions(among))
        found = {row.number: row for row in self._rows([search])}
        return [found[number] for number in numbers if number in found]

    def subjects(self, identities: Collection[str], among: Query = _ALL) -> dict[str, str]:
        has_content = copies.c.id.in_(identities), copies.c.content_json.is_not(None), *_conditions(among)
        newest = select(func.max(copies.c.number)).where(*has_content).group_by(copies.c.id)
        rows = self._rows([select(copies).where(copies.c.number.in_(newest))])
        return {row.id: content.subject for row in rows if (content := row.content)}

    def teachable(self, identity: str) -> Teachable | None:
        query = select(messages.c.features, messages.c.seal, messages.c.author)
        for features, seal, author in self._select(query.where(messages.c.id == identity)):
            return Teachable(codec.decode_features(features), seal, author)
        return None

    def recent_users(self, rows: int, among: Query = _ALL) -> set[str]:
        """Those who got one of the newest rows."""
        search = select(copies.c.user, copies.c.direction).where(*_conditions(among))
        newest = search.order_by(copies.c.time.desc()).limit(rows).subquery()
        query = select(newest.c.user).where(newest.c.direction != "outbound").distinct()
        return {user for (user,) in self._select(query)}

    def hourly_counts(self) -> dict[int, dict[str, int]]:
        """For the start of each recent hour, the count of each verdict and correction."""
        counts: dict[int, dict[str, int]] = {}
        for hour, name, count in self._select(select(hours)):
            counts.setdefault(hour, {})[name] = count
        return counts

    def daily_totals(self, first: str, last: str, domain: str | None) -> Mapping[tuple[str, str, str], int]:
        """By day, kind and name."""
        key = totals.c.day, totals.c.kind, totals.c.name
        query = select(*key, func.sum(totals.c["count"])).where(totals.c.day.between(first, last))
        if domain is not None:
            query = query.where(totals.c.domain == domain)
        return {(day, kind, name): int(n) for day, kind, name, n in self._select(query.group_by(*key))}

    def top_senders(self, query: Query, most: int) -> list[tuple[str, int, int]]:
        """From addresses, each with its number of copies and how many of those were spam."""
        count, spam = func.count(), func.count().filter(copies.c.verdict == "spam")
        # The database should read the span, and not the whole index of authors.
        author = _unindexed(copies.c.author).label("address")
        counted = copies.c.outcome != "deferred", copies.c.author != ""
        search = select(author, count, spam).where(*_conditions(query), *counted).group_by(author)
        return [tuple(each) for each in self._select(search.order_by(count.desc(), author).limit(most))]

    def compared(self, since: float) -> Counter[str]:
        """Of the messages that were scored in shadow mode: `all`, those `tagged` by the other filter, and
        those `disputed`.
        """
        count = func.count(copies.c.id.distinct())
        counts = count, count.filter(copies.c.other != "none"), count.filter(copies.c.disagrees)
        scored = copies.c.time >= since, copies.c.is_shadow, copies.c.verdict != "unscored", _IS_DELIVERY
        [found] = self._select(select(*counts).where(*scored, copies.c.direction == "inbound"))
        return Counter(dict(zip(("all", "tagged", "disputed"), found, strict=True)))

    def gaps(self, since: float = -math.inf, until: float = math.inf) -> list[Gap]:
        query = select(gaps).where(gaps.c.until >= since, gaps.c.since <= until).order_by(gaps.c.since)
        return [Gap(*each) for each in self._select(query)]

    def begins(self) -> float | None:
        """The time of the oldest row."""
        [(oldest,)] = self._select(select(func.min(copies.c.time)))
        return None if oldest is None else float(oldest)

    def _rows(self, searches: Sequence[Select[Any]]) -> list[Row]:
        """What any of them finds, oldest first."""
        found = {each[-1]: each for search in searches for each in self._select(search)}
        rows = [Row(**dict(zip(_FIELDS, each, strict=True))) for each in found.values()]
        return sorted(rows, key=lambda row: (row.time, row.number))

    def _select(self, query: Executable) -> Sequence[Any]:
        with self.database.transaction() as db:
            return db.execute(query).all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()


def _replacing(insert: Any, if_greater: str = "") -> Any:
    table, new = insert.table, insert.excluded
    others = {column.name: new[column.name] for column in table.columns if not column.primary_key}
    where = new[if_greater] > table.c[if_greater] if if_greater else None
    return insert.on_conflict_do_update(index_elements=table.primary_key, set_=others, where=where)


def _adding(insert: Any) -> Any:
    count = insert.table.c["count"] + insert.excluded["count"]
    return insert.on_conflict_do_update(index_elements=insert.table.primary_key, set_={"count": count})


def _unindexed(text: ColumnElement[str]) -> ColumnElement[str]:
    return text + literal_column("''", Text)


def _searches(query: Query) -> list[Select[Any]]:
    """A sender takes two searches. Joined by OR, they would have to sort all of that sender's rows."""
    ways = (False, True) if query.sender else (False,)
    return [select(copies).where(*_conditions(query, by_author)) for by_author in ways]


def _conditions(query: Query, by_author: bool = False) -> Iterator[ColumnElement[bool]]:
    columns = copies.c
    sender = columns.author if by_author else func.lower(columns.sender, type_=columns.sender.type)
    narrowest_first = [
        (columns.queue_id, query.queue_id),
        (columns.message_id, query.message_id),
        (columns.user, query.user),
        (sender, None if query.sender is None else func.lower(query.sender)),
        (columns.domain, query.domain),
    ]
    if has_index := query.id is not None:
        yield columns.id.between(query.id.ljust(32, "0"), query.id.ljust(32, "f"))
    for column, value in narrowest_first:
        if value is not None:
            # With one index left, the database takes the narrowest even without statistics.
            yield (_unindexed(column) if has_index else column) == value
            has_index = True
    if query.verdict:
        yield columns.verdict == query.verdict
    if query.words:
        yield columns.words.is_not(None)
    for word in query.words:
        is_address = "@" in word and not word.startswith("@")
        yield columns.words.contains(f" {word}" if is_address else word, autoescape=True)
    if math.isfinite(query.since):
        yield columns.time >= query.since
    if math.isfinite(query.until):
        yield columns.time <= query.until
    if not query.with_checked:
        yield _IS_DELIVERY
    if not query.with_outbound:
        yield columns.direction != "outbound"
    if query.only_disagreements:
        yield columns.disagrees.is_(True)
