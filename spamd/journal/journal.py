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
    func,
    literal_column,
    select,
    tuple_,
)

from spamd.journal.databases import database_at
from spamd.journal.rows import Gap, PendingRows, Query, Row, Teachable
from spamd.journal.tables import PART_ROWS, copies, gaps, hours, key_of, messages, part, totals, writers
from spamd.mail.domains import normal_domain
from spamd.store import codec

_PAGE, _ID_DIGITS = 1_000, 8
_SEARCHED = ("id", "queue_id", "message_id", "user", "sender", "domain")
_FIELDS = Row.__struct_fields__
_ROWS = select(*(copies.c[name] for name in _FIELDS))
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
            messages: messages.insert().inline(),
            totals: _adding(database.insert(totals)),
            hours: _adding(database.insert(hours)),
            writers: _if_later(database.insert(writers)),
        }

    def write(self, batch: PendingRows, writer: str, number: int) -> None:
        """Nothing happens if this writer has already written a batch of this number, or a later one."""
        with self.database.transaction(write=True) as db:
            if not self._insert(db, writers, [(writer, number, time.time())]):
                return
            self._insert(db, copies, [msgspec.structs.astuple(row)[:-1] + _keys(row) for row in batch.rows])
            self._insert(db, gaps, [tuple(batch.gap)] if batch.gap else [])
            self._insert(db, messages, [(key, *rest) for key, rest in batch.messages.items()])
            # In one order, so that two machines never wait for each other's rows.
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
        order = (part, copies.c.number) if _goes_by_key(query) else (copies.c.time, copies.c.number)
        backwards = [each.desc() for each in order]
        rows = self._rows([each.order_by(*backwards).limit(most) for each in self._searches(query)])
        return sorted(rows, key=_by_time, reverse=True)[:most]

    def every(self, query: Query) -> Iterator[Row]:
        """Oldest first, a page at a time. In a search by key, a row that was written late may come late."""
        pages = self._pages_by_number(query) if _goes_by_key(query) else self._pages_by_time(query)
        return (row for page in pages for row in sorted(page, key=_by_time))

    def _pages_by_number(self, query: Query) -> Iterator[list[Row]]:
        last = 0
        while True:
            later = [each.where(copies.c.number > last) for each in self._searches(query, last)]
            rows = self._rows([each.order_by(part, copies.c.number).limit(_PAGE) for each in later])[:_PAGE]
            if not rows:
                return
            yield rows
            last = rows[-1].number

    def _pages_by_time(self, query: Query) -> Iterator[list[Row]]:
        order, last = (copies.c.time, copies.c.number), (-math.inf, 0)
        while True:
            [search] = self._searches(replace(query, since=max(query.since, last[0])))
            if not (rows := self._rows([search.where(tuple_(*order) > last).order_by(*order).limit(_PAGE)])):
                return
            yield rows
            last = max(map(_by_time, rows))

    def numbered(self, numbers: Sequence[int], among: Query = _ALL) -> list[Row]:
        """In the order asked for, without those that have gone."""
        search = _ROWS.where(copies.c.number.in_(numbers), *_conditions(among))
        found = {row.number: row for row in self._rows([search])}
        return [found[number] for number in numbers if number in found]

    def subjects(self, identities: Collection[str], among: Query = _ALL) -> dict[str, str]:
        keys = [key_of(each[:_ID_DIGITS]) for each in identities]
        found = self._in_parts(), copies.c.id_key.in_(keys), copies.c.id.in_(identities), *_conditions(among)
        newest = select(func.max(copies.c.number)).where(*found, copies.c.content_json.is_not(None))
        rows = self._rows([_ROWS.where(copies.c.number.in_(newest.group_by(copies.c.id)))])
        return {row.id: content.subject for row in rows if (content := row.content)}

    def teachable(self, identity: str) -> Teachable | None:
        its_rows = self._in_parts(), _has_key(Query(id=identity), "sender"), copies.c.id == identity
        is_wanted = messages.c.time.in_(select(copies.c.time).where(*its_rows)), messages.c.id == identity
        query = select(messages.c.features, messages.c.seal, messages.c.author).where(*is_wanted)
        for features, seal, author in self._select(query.order_by(messages.c.time.desc()).limit(1)):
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
        author = copies.c.author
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

    def _searches(self, query: Query, first: int = 0) -> list[Select[Any]]:
        """A sender takes two searches. Joined by OR, they would have to sort all of that sender's rows."""
        if not _goes_by_key(query):
            return [_ROWS.where(*_conditions(query))]
        rows, ways = _ROWS.where(self._in_parts(first)), ("sender", "author") if query.sender else ("sender",)
        return [rows.where(_has_key(query, way), *_conditions(query, way)) for way in ways]

    def _in_parts(self, first: int = 0) -> ColumnElement[bool]:
        """True of every row from that number on. Naming the parts lets the database use an index of keys."""
        ends = (select(each(copies.c.number)).scalar_subquery() for each in (func.min, func.max))
        [(lowest, highest)] = self._select(select(*ends))
        parts = range(max(first, lowest or 0) // PART_ROWS, max(first, highest or 0) // PART_ROWS + 1)
        return part.bool_op("IN")(literal_column(f"({','.join(map(str, parts))})"))

    def _rows(self, searches: Sequence[Select[Any]]) -> list[Row]:
        """What any of them finds, in the order of writing."""
        found = {each.number: each for search in searches for each in self._select(search)}
        return [Row(**dict(zip(_FIELDS, found[number], strict=True))) for number in sorted(found)]

    def _select(self, query: Executable) -> Sequence[Any]:
        with self.database.transaction() as db:
            return db.execute(query).all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()


def _keys(row: Row) -> tuple[int | None, ...]:
    """In the order of `tables.KEYED`. An author who is also the sender needs no key."""
    sender = row.sender and _normal(row.sender)
    author = row.author if row.author and row.author != sender else None
    names = row.id[:_ID_DIGITS], row.queue_id or None, row.message_id or None
    return tuple(map(key_of, (*names, row.user, sender, author, row.domain)))


def _normal(address: str) -> str:
    """As the journal has a From address: in lower case, and with an international domain in its xn-- form."""
    local, at, domain = address.rpartition("@")
    return local.lower() + at + normal_domain(domain) if at else address.lower()


def _by_time(row: Row) -> tuple[float, int]:
    return row.time, row.number


def _if_later(insert: Any) -> Any:
    new = {name: insert.excluded[name] for name in ("batch", "time")}
    is_later = new["batch"] > writers.c.batch
    return insert.on_conflict_do_update(index_elements=["name"], set_=new, where=is_later)


def _adding(insert: Any) -> Any:
    count = insert.table.c["count"] + insert.excluded["count"]
    return insert.on_conflict_do_update(index_elements=insert.table.primary_key, set_={"count": count})


def _keyed(query: Query) -> dict[str, str]:
    """What it gives for the columns that have keys, the narrowest first."""
    return {name: text for name in _SEARCHED if (text := getattr(query, name)) is not None}


def _goes_by_key(query: Query) -> bool:
    """A domain may have most of the rows, so the index of a rare verdict or of words is narrower."""
    if list(given := _keyed(query)) == ["domain"]:
        return not (query.words or query.verdict in ("unsure", "unscored"))
    return bool(given)


def _has_key(query: Query, sender_in: str) -> ColumnElement[bool]:
    """Only the narrowest key is named, so the database takes that index even without statistics."""
    name, text = next(iter(_keyed(query).items()))
    if name == "sender":
        name, text = sender_in, _normal(text)
    return copies.c[f"{name}_key"] == key_of(text[:_ID_DIGITS] if name == "id" else text)


def _conditions(query: Query, sender_in: str = "sender") -> Iterator[ColumnElement[bool]]:
    columns = copies.c
    for name, text in _keyed(query).items():
        if name == "id":
            yield columns.id.startswith(text, autoescape=True)
        elif name == "sender":
            yield func.lower(columns[sender_in]).in_([func.lower(text), _normal(text)])
        else:
            yield columns[name] == text
    if query.verdict:
        # The index of rows with words is narrower, and an expression keeps the database off the verdict's.
        yield (func.lower(columns.verdict) if query.words else columns.verdict) == query.verdict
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
