"""The shared store: plain Redis 7 or Valkey. `redis.lua` holds the steps that must be atomic."""

import fcntl
import hashlib
import itertools
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from redis.exceptions import NoScriptError

from spamd.config.schema import StoreSettings, data_folder
from spamd.core import SLOTS, Lesson
from spamd.errors import SpamdError, StoreUnavailable
from spamd.logs import log
from spamd.store import codec
from spamd.store.backup import write_backup
from spamd.store.cells import SLOT_BYTES
from spamd.store.interface import (
    HISTORY,
    LISTS,
    NEWS_KEPT,
    NO_LIMIT,
    NO_NEWS,
    PAGE,
    POOLS,
    RECORD_PAGE,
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
)
from spamd.store.primary import Primary
from spamd.store.redis_values import (
    RANGE,
    change_of,
    field_of,
    position_of,
    restoring_commands,
    summed_cells,
    swap_arguments,
)
from spamd.store.table import Table

T = TypeVar("T")

_SCRIPT = files(__package__).joinpath("redis.lua").read_bytes()
_SCRIPT_ID = hashlib.sha1(_SCRIPT, usedforsecurity=False).hexdigest()
_MODEL_KEYS = (
    "head",
    "counts",
    "totals",
    "ledger",
    "by-user",
    "users",
    "changes",
    *(f"ages:{pool}" for pool in POOLS),
)
_FORMAT_1_KEYS = ("recent:features", "recent:details", "activity", "activity:ages", "activity:summaries")
"""What the script renames when it first writes to a store of format 1."""
_SEARCHED_AT_ONCE = 2_000
_Step = tuple[str, Swap, tuple[object, ...]]
"""A swap between its mark and its record in the history."""
_BURST = 16
"""Swaps sent at once. Other clients get their turn between two bursts."""
_SUMMED = 250
"""New lessons added in one step, which keeps Redis busy for about a tenth of a second."""
_REPLICA_LAG, _REPLICA_SECONDS = 16 << 20, 60
"""A batch waits up to this long for a replica that is this far behind. Redis drops one at 256 MB."""
_STAGING_SECONDS = 120
"""A restore that has written nothing for this long is taken for dead."""


class RedisStore(Store):
    def __init__(self, name: str, server: Primary, settings: StoreSettings) -> None:
        self.name, self.server, self._settings = name, server, settings
        self._prefix = f"{{{settings.prefix}}}:"
        self._keys = {key: self._prefix + key for key in (*_MODEL_KEYS, *_FORMAT_1_KEYS, "news")}
        self._is_current, self._why_not_migrated = False, ""

    def format(self) -> int:
        return int(self._step("position")[2]) or codec.FORMAT

    def _migrate(self) -> None:
        """Call this before every write."""
        if not self._is_current and self.format() < codec.FORMAT:
            try:
                with _locked(data_folder()) as folder:
                    self._save_and_upgrade(folder)
            except (OSError, SpamdError) as error:
                self._why_not_migrated = (
                    f"{self.name}: cannot save the backup that a migration needs: {error};"
                    " XDG_DATA_HOME chooses its folder"
                )
                raise StoreUnavailable(self._why_not_migrated) from error
        self._is_current = True

    def _save_and_upgrade(self, folder: Path) -> None:
        if (old := self.format()) < codec.FORMAT:
            backup = folder / f"format-{old}-{time.strftime('%Y%m%d')}-{new_mark()[:4]}.backup"
            write_backup(self, backup)
            self._step("upgrade")
            log.warning(
                f"{self.name} was migrated from format {old} to {codec.FORMAT}, which older versions of spamd"
                f" cannot use. To go back, restore {backup} with the older version and a new [store] prefix."
            )

    def look(self, keys: Sequence[Key] = (), after: int | None = None) -> Snapshot:
        first = "" if after is None else f"{after + 1}-0"
        head, pools, held, entries, error = self._step("look", first, PAGE, *map(field_of, keys))
        if b"READONLY" in error:
            # A demoted primary keeps its clients. The same address may lead to the new one.
            self.server.run(lambda db: db.connection_pool.disconnect(inuse_connections=False))
        why_not_migrated = self._why_not_migrated if int(head[2]) < codec.FORMAT else ""
        return Snapshot(
            Census(position_of(head), tuple(pools), float(head[3])),
            [codec.decode_optional(data) for data in held],
            [change_of(*each) for each in entries],
            f"{self.name}: {error.decode()}" if error else why_not_migrated,
        )

    def swap(self, swaps: Sequence[Swap], history: Sequence[Record] = ()) -> list[Change | None]:
        if swaps:
            self._migrate()
        if len(swaps) > _BURST:
            self._let_replicas_catch_up()
        marks = [new_mark() for _ in swaps]
        records: Sequence[tuple[object, ...]] = history or [()] * len(swaps)
        steps, answers = list(zip(marks, swaps, records, strict=True)), []
        groups = [steps[start : start + _SUMMED] for start in range(0, len(steps) or 1, _SUMMED)]
        with ThreadPoolExecutor(1, "encoding") as thread:
            # The thread encodes the next groups while Redis works on this one.
            encoded = (thread.map if len(groups) > 1 else map)(_as_new_lessons, groups)
            for group, values in zip(groups, encoded, strict=True):
                answers += self._swap_some(group, values)
        return [
            Change(answer[1].decode(), Position(int(answer[0]), mark), *swap) if answer else None
            for answer, mark, swap in zip(answers, marks, swaps, strict=True)
        ]

    def _let_replicas_catch_up(self) -> None:
        deadline = time.monotonic() + _REPLICA_SECONDS
        # Hosted servers may refuse INFO, or leave out fields.
        with suppress(StoreUnavailable, KeyError):
            while time.monotonic() < deadline:
                info = self.server.run(lambda db: db.info("replication"))
                replicas = [info[f"slave{number}"] for number in range(info["connected_slaves"])]
                if all(
                    each["state"] != "online" or info["master_repl_offset"] - each["offset"] < _REPLICA_LAG
                    for each in replicas
                ):
                    return
                time.sleep(0.1)

    def _swap_some(self, steps: Sequence[_Step], as_new_lessons: list[object]) -> list[Any]:
        history = self._keys_of(HISTORY)
        if as_new_lessons:
            command = self._command("add_lessons", *as_new_lessons, more_keys=history)
            if added := self._send_confirmed([command])[0]:
                return list(added)
        rows = _arguments(steps, with_places=True)
        commands = [self._command("swap", *each, more_keys=history) for each in rows]
        bursts = (commands[start : start + _BURST] for start in range(0, len(commands) or 1, _BURST))
        return [answer for burst in bursts for answer in self._send_confirmed(burst)]

    def _send_confirmed(self, commands: list[tuple[object, ...]]) -> list[Any]:
        confirming = []
        if replicas := self._settings.wait_for_replicas:
            # WAIT covers only its own connection's writes. This one makes it cover a repeated lesson too.
            wait = "WAIT", replicas, int(self._settings.timeout_seconds * 500)
            confirming = [self._command("touch"), wait]
        answers = self._send(commands + confirming) if commands or confirming else []
        if replicas and answers[-1] < replicas:
            raise StoreUnavailable(
                f"{self.name}: only {answers[-1]} of {replicas} replicas confirmed the change"
            )
        return answers[: len(commands)]

    def read_table(self) -> tuple[Position, Table]:
        table, position = Table(), Position()
        for start in range(0, SLOTS, RANGE):
            span = start * SLOT_BYTES, (start + RANGE) * SLOT_BYTES - 1
            head, totals, data = self._step("range", *span)
            earlier, position = position, position_of(head)
            # Ranges that were read before catch up with this one, so Redis never stops for the whole table.
            for change in self.changes(earlier, position) if start else ():
                table.swap(change.removed, change.added, below=start)
            table.write(start, data)
            table.set_totals(codec.decode_totals(totals))
        return position, table

    def pages(self) -> Iterator[list[Lesson]]:
        for page in self._scan("HSCAN", "ledger", 4 * PAGE):
            yield [codec.decode_lesson(data) for data in page.values()]

    def lessons_of(self, user: str) -> Iterator[Lesson]:
        after, end = b"(" + field_of((user, "")), b"(" + user.encode() + b"\x01"
        while after:
            after, page = self._step("lessons_of", after, end, 4 * PAGE)
            yield from (codec.decode_lesson(data) for data in page if data)

    def unshared(self) -> Iterator[Lesson]:
        for pool in POOLS[2:]:
            for page in self._scan("ZSCAN", f"ages:{pool}", 4 * PAGE):
                found = self._call("HMGET", self._keys["ledger"], *(key for key, _ in page)) if page else ()
                yield from (codec.decode_lesson(data) for data in found if data)

    def users(self) -> set[str]:
        return {user.decode() for page in self._scan("HSCAN", "users", 1_000) for user in page}

    def oldest(self, pool: int, keep: int, before: float) -> list[Lesson]:
        found = self._step("oldest", int(pool), keep, before, PAGE)
        return [codec.decode_lesson(data) for data in found if data]

    def replace(self, lessons: Iterable[Lesson], overwrite: bool) -> None:
        if sum(self.census().lessons) and not overwrite:
            raise NotEmpty(self.name)
        self._migrate()
        self.tidy()
        sizes, mark = dict.fromkeys(_MODEL_KEYS, 0), new_mark()
        staged = self._staged_keys(mark)
        try:
            self._call(*self._sign_of_life(mark))
            for commands in restoring_commands(lessons, staged, mark, sizes):
                self._send([self._sign_of_life(mark), *commands])
            adopt = self._command("adopt", int(overwrite), mark, *sizes.values(), more_keys=staged.values())
            adopted = self._call(*adopt)
        finally:
            with suppress(StoreUnavailable):
                self._drop_staged(mark)
        if adopted == 0:
            raise NotEmpty(self.name)
        if adopted < 0:
            raise StoreUnavailable(
                f"{self.name} lost data during the restore, so nothing was changed; try again"
            )

    def tidy(self) -> None:
        before = time.time() - _STAGING_SECONDS
        for mark in self._call("ZRANGEBYSCORE", self._prefix + "restoring", 0, before):
            self._drop_staged(mark.decode())

    def wipe(self) -> None:
        # Trimming only flags a stream's entries as deleted, and their bytes would stay.
        self._call("UNLINK", self._keys["changes"], self._keys["news"])
        self._call("XADD", self._keys["news"], "*", "data", NO_NEWS)

    def put(self, kind: str, records: Sequence[Record], keep: int = NO_LIMIT, since: float = 0) -> None:
        self._migrate()
        size = PAGE if any(record.detail for record in records) else RECORD_PAGE
        for start in range(0, len(records) or 1, size):
            page = records[start : start + size]
            news = encode_news(kind, page), NEWS_KEPT
            excess = self._step("put", keep, since, *news, *itertools.chain(*page), kind=kind)
        while excess > 0:
            excess = self._step("put", keep, since, b"", 0, kind=kind)

    def put_if(self, kind: str, record: Record, expected: bytes) -> bool:
        self._migrate()
        return bool(
            self._step("put_if", expected, encode_news(kind, [record]), NEWS_KEPT, *record, kind=kind)
        )

    def news(self, first: str | None) -> list[tuple[str, bytes]]:
        key = self._keys["news"]
        entries = self.server.run(
            lambda db: db.xrange(key, first, count=16) if first else db.xrevrange(key, count=1)
        )
        return [(position.decode(), entry[b"data"]) for position, entry in entries]

    def fetch(self, kind: str, keys: Sequence[str]) -> list[Record | None]:
        found = zip(keys, self._step("fetch", *keys, kind=kind), strict=True)
        return [Record(key, float(row[0]), row[1], row[2] or b"") if row else None for key, row in found]

    def count(self, kind: str) -> int:
        return int(self._call("ZCARD", self._keys_of(kind)[0]))

    def records_after(self, kind: str, time: float, key: str) -> list[Record]:
        rows = self._step("records_after", time, key, RECORD_PAGE, kind=kind)
        return [Record(name.decode(), float(when), summary) for name, when, summary in rows]

    def newest_entries(
        self, owners: Sequence[str] | None, text: str, offset: int, limit: int
    ) -> tuple[list[Record], int]:
        total = self.count(LISTS)
        if owners is None and not text:
            last = offset + limit - 1
            keys = self._call("ZREVRANGE", self._keys_of(LISTS)[0], offset, last) if limit else []
        else:
            keys, size, total = [], total, 0
            for first in range(0, size, _SEARCHED_AT_ONCE):
                span, wanted = (first, first + _SEARCHED_AT_ONCE - 1), (offset - total, limit - len(keys))
                count, found = self._step("search_entries", *span, *wanted, text, *owners or (), kind=LISTS)
                keys, total = keys + found, total + count
        records = self.fetch(LISTS, [key.decode() for key in keys]) if keys else []
        return [record for record in records if record], total

    def entry_counts(self) -> dict[str, int]:
        ages, counts = self._keys_of(LISTS)[0], Counter[bytes]()
        for first in range(0, self.count(LISTS), _SEARCHED_AT_ONCE):
            keys = self._call("ZRANGE", ages, first, first + _SEARCHED_AT_ONCE - 1)
            counts.update([key.partition(b" ")[2] for key in keys])
        return {owner.decode(): count for owner, count in counts.items()}

    def close(self) -> None:
        self.server.close()

    def _scan(self, command: str, key: str, count: int) -> Iterator[Any]:
        cursor = None
        while cursor != 0:
            cursor, page = self._call(command, self._keys[key], cursor or 0, "COUNT", count)
            yield page

    def _command(self, *arguments: object, more_keys: Iterable[str] = ()) -> tuple[object, ...]:
        keys = (*self._keys.values(), *more_keys)
        return ("EVALSHA", _SCRIPT_ID, len(keys), *keys, codec.FORMAT, *arguments)

    def _step(self, *arguments: object, kind: str = "") -> Any:
        return self._call(*self._command(*arguments, more_keys=self._keys_of(kind) if kind else ()))

    def _keys_of(self, kind: str) -> list[str]:
        return [f"{self._prefix}{kind}:{part}" for part in ("ages", "summaries", "details")]

    def _sign_of_life(self, mark: str) -> tuple[object, ...]:
        return "ZADD", self._prefix + "restoring", time.time(), mark

    def _staged_keys(self, mark: str) -> dict[str, str]:
        """A restore fills these beside the model's. With an expiry, a volatile-* policy could evict them."""
        return {key: f"{self._keys[key]}:restoring:{mark}" for key in _MODEL_KEYS}

    def _drop_staged(self, mark: str) -> None:
        self._send(
            [("UNLINK", *self._staged_keys(mark).values()), ("ZREM", self._prefix + "restoring", mark)]
        )

    def _call(self, *command: object) -> Any:
        return self._run(lambda db: db.execute_command(*command))

    def _send(self, commands: Sequence[tuple[object, ...]]) -> list[Any]:
        def send(db: Any) -> list[Any]:
            pipeline = db.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

        return self._run(send)

    def _run(self, work: Callable[[Any], T]) -> T:
        def with_script(db: Any) -> T:
            try:
                return work(db)
            except NoScriptError:
                db.script_load(_SCRIPT)
                return work(db)

        return self.server.run(with_script)


def _arguments(steps: Sequence[_Step], with_places: bool) -> list[list[object]]:
    return [[*swap_arguments(mark, *swap, with_places), *record] for mark, swap, record in steps]


def _as_new_lessons(steps: Sequence[_Step]) -> list[object]:
    """The arguments of `add_lessons`, or none unless there are many swaps and each adds another lesson.

    New lessons share most of their cells, and Redis spends its time on cells.
    """
    swaps = [swap for _, swap, _ in steps]
    if not len({key_of(swap) for swap in swaps if not swap[0]}) == len(swaps) > _BURST:
        return []
    rows = _arguments(steps, with_places=False)
    return [summed_cells(swaps), len(rows[0]), *itertools.chain(*rows)]


@contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    """One of a machine's workers migrates the store, while the others wait."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield folder
    finally:
        os.close(descriptor)
