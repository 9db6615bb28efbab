"""The embedded store: one SQLite file, safe for a daemon and commands at once."""

import itertools
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from spamd.core import SITE, SLOTS, Lesson
from spamd.errors import SettingsError, StoreUnavailable
from spamd.logs import log
from spamd.store import codec
from spamd.store.cells import SLOT_BYTES, add_to_cells, cell_steps
from spamd.store.interface import (
    CHANGES_KEPT,
    HISTORY,
    NEWS_KEPT,
    NO_LIMIT,
    NO_NEWS,
    PAGE,
    POOLS,
    RECORD_PAGE,
    TICK,
    Census,
    Change,
    Key,
    NotEmpty,
    Position,
    Record,
    Snapshot,
    Store,
    Swap,
    encode_news,
    key_of,
    new_mark,
    pool_of,
)
from spamd.store.sqlite_file import TURN_SECONDS, SqliteFile
from spamd.store.table import StoredTotals, Table, totals_of

_APPLICATION_ID = 0x7370616D
_BLOCK = 320
"""Slots in a row of `counts`: 3,840 bytes, which fill one page."""
_BLOCKS_AT_ONCE = 512
_RECORDS_AT_ONCE = 2_000
_STAGING_SECONDS = 3_600
"""A restore that began this long ago is taken for dead."""
_MIGRATIONS = files(__package__).joinpath("sqlite.sql").read_text().split("-- Format ")[1:]
_FORMAT_1_VIEWS = (
    "state AS SELECT * FROM head",
    "records (kind, key, time, summary, detail) AS SELECT 'recent', * FROM recent",
    "news (number, data) AS SELECT 0, x'' WHERE 0",
)
"""They show a file of format 1 as today's, for the length of one transaction that reads."""


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.name = f"sqlite:///{self.path}"
        self._file = SqliteFile(self.path, self.name)
        self._is_current, self._why_not_migrated = False, ""
        if not self.format():
            self._migrate()

    def format(self) -> int:
        with self._file.transaction() as db:
            return self._format(db)

    def _migrate(self) -> None:
        with self._file.transaction(write=True) as db:
            if (old := self._format(db)) == codec.FORMAT:
                self._is_current = True
                return
            copy = self.path.with_name(f"{self.path.name}.format-{old}")
            if old:
                try:
                    self._file.copy_to(copy)
                except StoreUnavailable as error:
                    self._why_not_migrated = str(error)
                    raise
            _bring_up_to_date(db, old)
        self._is_current = True
        if old:
            log.warning(
                f"{self.name} was migrated from format {old} to {codec.FORMAT}, which older versions of spamd"
                f" cannot use. To go back, stop spamd and move {copy} into its place."
            )

    def _format(self, db: sqlite3.Connection) -> int:
        """0 for a new file."""
        owner, tables, version = db.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master), user_version"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != _APPLICATION_ID and (owner or tables):
            raise SettingsError(f"{self.name} is another program's database; choose a new file")
        codec.check_format(version, self.name)
        return int(version) if owner else 0

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        if write and not self._is_current:
            self._migrate()
        with self._file.transaction(write) as db:
            if not self._is_current:
                found = self._format(db)
                self._is_current = found == codec.FORMAT
                for view in _FORMAT_1_VIEWS if found == 1 else ():
                    db.execute(f"CREATE TEMP VIEW {view}")
            yield db

    def look(self, keys: Sequence[Key] = (), after: int | None = None) -> Snapshot:
        with self._transaction() as db:
            codec.check_format(db.execute("PRAGMA user_version").fetchone()[0], self.name)
            census, _ = _head(db)
            lessons = [codec.decode_optional(_held(db, key)) for key in keys]
            rows = db.execute("SELECT * FROM changes WHERE number > ? ORDER BY number LIMIT ?", (after, PAGE))
            changes = [
                Change(follows, Position(number, mark), *map(codec.decode_optional, swap))
                for number, follows, mark, *swap in rows
            ]
        return Snapshot(census, lessons, changes, "" if self._is_current else self._why_not_migrated)

    def swap(self, swaps: Sequence[Swap], history: Sequence[Record] = ()) -> list[Change | None]:
        if not swaps:
            return []
        with self._transaction(write=True) as db:
            changes = _swap(db, swaps)
            _add_to_history(db, itertools.compress(history, changes))
            return changes

    def read_table(self) -> tuple[Position, Table]:
        table = Table()
        with self._transaction() as db:
            census, totals = _head(db)
            for block, data in db.execute("SELECT block, cells FROM counts"):
                table.write(block * _BLOCK, data)
        table.set_totals(totals)
        return census.position, table

    def pages(self) -> Iterator[list[Lesson]]:
        query, after = "SELECT rowid, lesson FROM ledger WHERE rowid > ? ORDER BY rowid LIMIT ?", 0
        while rows := self._select(query, after, 8 * PAGE):
            yield [codec.decode_lesson(data) for _, data in rows]
            after = rows[-1][0]

    def lessons_of(self, user: str) -> Iterator[Lesson]:
        query = (
            "SELECT identity, lesson FROM ledger WHERE user = ? AND identity > ? ORDER BY identity LIMIT ?"
        )
        after = ""
        while rows := self._select(query, user, after, 8 * PAGE):
            yield from (codec.decode_lesson(data) for _, data in rows)
            after = rows[-1][0]

    def unshared(self) -> Iterator[Lesson]:
        query = (
            "SELECT time, rowid, lesson FROM ledger"
            " WHERE pool = ? AND (time, rowid) > (?, ?) ORDER BY time, rowid LIMIT ?"
        )
        for pool in range(2, len(POOLS)):
            after = -1.0, 0
            while rows := self._select(query, pool, *after, 8 * PAGE):
                yield from (codec.decode_lesson(data) for *_, data in rows)
                after = rows[-1][:2]

    def users(self) -> set[str]:
        return {user for (user,) in self._select("SELECT DISTINCT user FROM ledger WHERE user > ?", SITE)}

    def oldest(self, pool: int, keep: int, before: float) -> list[Lesson]:
        with self._transaction() as db:
            most = max(0, min(self.batch_size, _head(db)[0].pools[pool] - keep))
            query = "SELECT lesson FROM ledger WHERE pool = ? AND time < ? ORDER BY time LIMIT ?"
            return [codec.decode_lesson(data) for (data,) in db.execute(query, (pool, before, most))]

    def replace(self, lessons: Iterable[Lesson], overwrite: bool) -> None:
        """New tables are filled in short transactions and then renamed, so feedback never waits for long."""
        if sum(self.census().lessons) and not overwrite:
            raise NotEmpty(self.name)
        staged = f"staged_{int(time.time())}_{new_mark()}"
        try:
            census, totals = self._stage(lessons, staged)
            with self._transaction(write=True) as db:
                held = _head(db)[0]
                if sum(held.lessons) and not overwrite:
                    raise NotEmpty(self.name)
                for table in ("ledger", "counts"):
                    db.execute(f"ALTER TABLE {table} RENAME TO {staged}_old_{table}")
                    db.execute(f"ALTER TABLE {staged}_{table} RENAME TO {table}")
                db.execute("DELETE FROM changes")
                _set_head(db, replace(census, position=held.position.next()), totals)
        finally:
            with suppress(StoreUnavailable):
                self.tidy(staged)

    def _stage(self, lessons: Iterable[Lesson], staged: str) -> tuple[Census, StoredTotals]:
        with self._transaction(write=True) as db:
            db.execute(f"CREATE TABLE {staged}_counts (block INTEGER PRIMARY KEY, cells BLOB)")
            db.execute(
                f"CREATE TABLE {staged}_ledger"
                " (user TEXT, identity TEXT, pool INTEGER, time REAL, lesson BLOB, UNIQUE (user, identity))"
            )
            db.execute(f"CREATE INDEX {staged}_by_age ON {staged}_ledger (pool, time)")
        census, table, remaining = Census(), Table(), iter(lessons)
        while batch := list(itertools.islice(remaining, self.batch_size)):
            for lesson in batch:
                table.swap(None, lesson)
                census = census.after(Change("", census.position, None, lesson))
            rows = [(e.user, e.identity, pool_of(e), e.time, codec.encode_lesson(e)) for e in batch]
            with self._transaction(write=True) as db:
                db.executemany(f"INSERT INTO {staged}_ledger VALUES (?, ?, ?, ?, ?)", rows)
        for first in range(0, SLOTS, _BLOCK * _BLOCKS_AT_ONCE):
            starts = range(first, min(SLOTS, first + _BLOCK * _BLOCKS_AT_ONCE), _BLOCK)
            blocks = [(start // _BLOCK, table.read(start, _BLOCK)) for start in starts]
            filled = [(n, data.ljust(_BLOCK * SLOT_BYTES, b"\0")) for n, data in blocks if data.strip(b"\0")]
            with self._transaction(write=True) as db:
                db.executemany(f"INSERT INTO {staged}_counts VALUES (?, ?)", filled)
        return census, table.totals

    def tidy(self, finished: str = "") -> None:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'staged_[0-9]*'"
        for (table,) in self._select(query):
            is_dead = int(table.split("_")[1]) < time.time() - _STAGING_SECONDS
            has_rows = is_dead or (finished and table.startswith(finished))
            while has_rows:
                with self._transaction(write=True) as db:
                    page = f"SELECT rowid FROM {table} LIMIT 2000"
                    if not (has_rows := db.execute(f"DELETE FROM {table} WHERE rowid IN ({page})").rowcount):
                        db.execute(f"DROP TABLE {table}")
                time.sleep(TURN_SECONDS if has_rows else 0)

    def wipe(self) -> None:
        with self._transaction(write=True) as db:
            db.execute("DELETE FROM changes")
            # An empty table would give out its numbers again.
            latest = db.execute("INSERT INTO news VALUES (NULL, ?)", (NO_NEWS,)).lastrowid
            db.execute("DELETE FROM news WHERE number < ?", (latest,))
        self._file.wipe()

    def put(self, kind: str, records: Sequence[Record], keep: int = NO_LIMIT, since: float = 0) -> None:
        for start in range(0, len(records) or 1, _RECORDS_AT_ONCE):
            with self._transaction(write=True) as db:
                _put(db, kind, records[start : start + _RECORDS_AT_ONCE])
                is_last = start + _RECORDS_AT_ONCE >= len(records)
                has_more = is_last and _trim(db, kind, keep, since)
        while has_more:
            time.sleep(TURN_SECONDS)
            with self._transaction(write=True) as db:
                has_more = _trim(db, kind, keep, since)

    def put_if(self, kind: str, record: Record, expected: bytes) -> bool:
        with self._transaction(write=True) as db:
            row = db.execute(
                "SELECT summary FROM records WHERE kind = ? AND key = ?", (kind, record.key)
            ).fetchone()
            if is_expected := (row[0] if row else b"") == expected:
                _put(db, kind, [record])
            return bool(is_expected)

    def news(self, first: str | None) -> list[tuple[str, bytes]]:
        query = "SELECT * FROM news WHERE number >= coalesce(?, (SELECT max(number) FROM news)) LIMIT ?"
        return [(str(number), data) for number, data in self._select(query, first and int(first), PAGE)]

    def fetch(self, kind: str, keys: Sequence[str]) -> list[Record | None]:
        query = "SELECT key, time, summary, detail FROM records WHERE kind = ? AND key = ?"
        with self._transaction() as db:
            return [(row := db.execute(query, (kind, key)).fetchone()) and Record(*row) for key in keys]

    def count(self, kind: str) -> int:
        return int(self._select("SELECT count(*) FROM records WHERE kind = ?", kind)[0][0])

    def records_after(self, kind: str, time: float, key: str) -> list[Record]:
        query = (
            "SELECT key, time, summary FROM records WHERE kind = ? AND (time, key) > (?, ?)"
            " ORDER BY time, key LIMIT ?"
        )
        return [Record(*row) for row in self._select(query, kind, time, key, RECORD_PAGE)]

    def newest_entries(
        self, owners: Sequence[str] | None, text: str, offset: int, limit: int
    ) -> tuple[list[Record], int]:
        # The kind and the owner are spelt as in the index entries_by_owner, or SQLite would not use it.
        matching, values = "FROM records WHERE kind = 'lists'", list(owners or ())
        if owners is not None:
            matching += f" AND substr(key, instr(key, ' ') + 1) IN ({', '.join('?' * len(owners))})"
        if text:
            matching += " AND instr(key, ?) BETWEEN 1 AND instr(key, ' ') - length(?)"
            values += [text, text]
        query = f"SELECT key, time, summary {matching} ORDER BY time DESC, key DESC LIMIT ? OFFSET ?"
        page = [Record(*row) for row in self._select(query, *values, limit, offset)]
        return page, self._select(f"SELECT count(*) {matching}", *values)[0][0]

    def entry_counts(self) -> dict[str, int]:
        owner = "substr(key, instr(key, ' ') + 1)"
        return dict(self._select(f"SELECT {owner}, count(*) FROM records WHERE kind = 'lists' GROUP BY 1"))

    def close(self) -> None:
        self._file.close()

    def _select(self, query: str, *arguments: object) -> list[Any]:
        with self._transaction() as db:
            return db.execute(query, arguments).fetchall()


class ScratchStore(SqliteStore):
    """A store in memory, which lasts as long as its process."""

    def __init__(self, name: str = "memory") -> None:
        self.name, self._lock, self._is_current = name, threading.Lock(), True
        self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        _bring_up_to_date(self._db, 0)

    def format(self) -> int:
        return codec.FORMAT

    def close(self) -> None:
        pass

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            self._db.execute("BEGIN")
            yield self._db


def _bring_up_to_date(db: sqlite3.Connection, old: int) -> None:
    for migration in _MIGRATIONS[old:]:
        for statement in migration.partition("\n")[2].split(";"):
            db.execute(statement)
    db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {codec.FORMAT}")


def _add_to_history(db: sqlite3.Connection, records: Iterable[Record]) -> None:
    [latest] = db.execute("SELECT coalesce(max(time), 0) FROM records WHERE kind = ?", (HISTORY,)).fetchone()
    for record in records:
        latest = max(record.time, latest + TICK)
        _put(db, HISTORY, [record._replace(time=latest)])


def _put(db: sqlite3.Connection, kind: str, records: Sequence[Record]) -> None:
    for record in records:
        if record.summary:
            db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)", (kind, *record))
        else:
            db.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, record.key))
    if news := encode_news(kind, records):
        number = db.execute("INSERT INTO news VALUES (NULL, ?)", (news,)).lastrowid
        db.execute("DELETE FROM news WHERE number <= ? - ?", (number, NEWS_KEPT))


def _trim(db: sqlite3.Connection, kind: str, keep: int, since: float) -> bool:
    """Drop some of the records that are too old or too many, and say whether more may be left."""
    delete = "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE kind = ? {})"
    dropped = db.execute(delete.format("AND time < ? LIMIT ?"), (kind, since, _RECORDS_AT_ONCE)).rowcount
    if keep < NO_LIMIT:
        beyond = delete.format("ORDER BY time DESC LIMIT ? OFFSET ?")
        dropped += db.execute(beyond, (kind, _RECORDS_AT_ONCE, keep)).rowcount
    return dropped >= _RECORDS_AT_ONCE


def _held(db: sqlite3.Connection, key: Key) -> bytes | None:
    row = db.execute("SELECT lesson FROM ledger WHERE user = ? AND identity = ?", key).fetchone()
    return row[0] if row else None


def _head(db: sqlite3.Connection) -> tuple[Census, StoredTotals]:
    number, mark, last_feedback, data, *pools = db.execute("SELECT * FROM state").fetchone()
    return Census(Position(number, mark), tuple(pools), last_feedback), codec.decode_totals(data)


def _set_head(db: sqlite3.Connection, census: Census, totals: StoredTotals) -> None:
    values = (*census.position, census.last_feedback, codec.encode_totals(totals), *census.pools)
    db.execute("DELETE FROM state")
    db.execute("INSERT INTO state VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)


def _swap(db: sqlite3.Connection, swaps: Sequence[Swap]) -> list[Change | None]:
    census, totals = _head(db)
    made: list[Change | None] = []
    for removed, added in swaps:
        key = key_of((removed, added))
        old, new = (codec.encode_lesson(lesson) if lesson else None for lesson in (removed, added))
        if _held(db, key) != old:
            made.append(None)
            continue
        if removed:
            db.execute("DELETE FROM ledger WHERE user = ? AND identity = ?", key)
        if added:
            db.execute("INSERT INTO ledger VALUES (?, ?, ?, ?, ?)", (*key, pool_of(added), added.time, new))
        totals += totals_of(added) - totals_of(removed)
        change = Change(census.position.mark, census.position.next(), removed, added)
        made.append(change)
        census = census.after(change)
        row = change.position.number, change.follows, change.position.mark, old, new
        db.execute("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", row)
    _add_to_counts(db, itertools.compress(swaps, made))
    _set_head(db, census, totals)
    db.execute("DELETE FROM changes WHERE number <= ?", (census.position.number - CHANGES_KEPT,))
    return made


def _add_to_counts(db: sqlite3.Connection, swaps: Iterable[Swap]) -> None:
    """Rewrite each block once, however many of the lessons touch it."""
    cells, steps = cell_steps(swaps)
    blocks, firsts, places = np.unique(cells // (2 * _BLOCK), return_index=True, return_inverse=True)
    edges, size = [*firsts[::_BLOCKS_AT_ONCE], len(cells)], _BLOCK * SLOT_BYTES
    for first, last in itertools.pairwise(edges):
        numbers = blocks[places[first] : places[last - 1] + 1].tolist()
        data = _read_blocks(db, numbers)
        at = (places[first:last] - places[first]) * 2 * _BLOCK + cells[first:last] % (2 * _BLOCK)
        add_to_cells(data, at, steps[first:last])
        view = memoryview(data)
        rows = ((number, view[index * size : (index + 1) * size]) for index, number in enumerate(numbers))
        db.executemany(
            "INSERT INTO counts VALUES (?, ?) ON CONFLICT (block) DO UPDATE SET cells = excluded.cells", rows
        )


def _read_blocks(db: sqlite3.Connection, numbers: list[int]) -> bytearray:
    query, empty = "SELECT cells FROM counts WHERE block = ?", (bytes(_BLOCK * SLOT_BYTES),)
    return bytearray().join((db.execute(query, (number,)).fetchone() or empty)[0] for number in numbers)
