"""The shared store: plain Redis 7 or Valkey. `redis.lua` holds the steps that must be atomic."""

import hashlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any, Protocol, TypeVar

from redis.exceptions import NoScriptError

from spamd.config.schema import StoreSettings
from spamd.core import SLOTS, Lesson, Slots
from spamd.errors import StoreUnavailable
from spamd.store import codec
from spamd.store.cells import SLOT_BYTES, add_to_cells, cell_steps, decode_cells
from spamd.store.interface import (
    HISTORY,
    NEWS_KEPT,
    NO_LIMIT,
    PAGE,
    POOLS,
    RECORD_PAGE,
    STAGING_SECONDS,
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
from spamd.store.redis_values import (
    RANGE,
    change_of,
    field_of,
    position_of,
    restoring_commands,
    swap_arguments,
)
from spamd.store.table import Table, counts_of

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
_TABLE_BYTES = SLOTS * SLOT_BYTES
_BULK = 300
"""From this many swaps up, writing the whole table costs Redis less than adding to each cell."""
_BURST = 16
"""Swaps sent at once otherwise."""


class Server(Protocol):
    def run(self, work: Callable[[Any], T]) -> T: ...

    def close(self) -> None: ...


class RedisStore(Store):
    def __init__(self, name: str, server: Server, settings: StoreSettings) -> None:
        self.name, self.server, self._settings = name, server, settings
        self._prefix = f"{{{settings.prefix}}}:"
        self._keys = {key: self._prefix + key for key in (*_MODEL_KEYS, *_FORMAT_1_KEYS, "news")}

    def look(
        self, keys: Sequence[Key] = (), slots: Slots | None = None, after: int | None = None
    ) -> Snapshot:
        size, wanted = SLOT_BYTES, [] if slots is None else slots.tolist()
        places = " ".join(f"{slot * size} {slot * size + size - 1}" for slot in wanted)
        first = "" if after is None else f"{after + 1}-0"
        head, pools, held, totals, cells, entries = self._step(
            "look", places, first, PAGE, *map(field_of, keys)
        )
        census = Census(position_of(head), tuple(pools), float(head[3]))
        counts = counts_of(decode_cells(b"".join(cells), len(wanted)), codec.decode_totals(totals))
        lessons, changes = (
            [codec.decode_optional(data) for data in held],
            [change_of(*each) for each in entries],
        )
        return Snapshot(census, lessons, None if slots is None else counts, changes)

    def swap(self, swaps: Sequence[Swap], history: Sequence[Record] = ()) -> list[Change | None]:
        marks = [new_mark() for _ in swaps]
        records: Sequence[tuple[object, ...]] = history or [()] * len(swaps)

        def arguments(with_cells: bool) -> Iterator[list[object]]:
            for mark, swap, record in zip(marks, swaps, records, strict=True):
                yield [*swap_arguments(mark, *swap, with_cells), *record]

        answers = None
        if len(swaps) >= _BULK and not self._settings.wait_for_replicas and self._has_room_for_a_table():
            answers = self._swap_with_table(swaps, arguments(with_cells=False))
        if answers is None:
            answers, remaining = [], arguments(with_cells=True)
            for _ in range(0, len(swaps) or 1, _BURST):
                answers += self._swap_each(list(itertools.islice(remaining, _BURST)))
        return [
            Change(answer[1].decode(), Position(int(answer[0]), mark), *swap) if answer else None
            for answer, mark, swap in zip(answers, marks, swaps, strict=True)
        ]

    def _swap_each(self, arguments: list[list[object]]) -> list[Any]:
        commands = [self._command("swap", *each, more_keys=self._keys_of(HISTORY)) for each in arguments]
        if replicas := self._settings.wait_for_replicas:
            # WAIT covers only its own connection's writes. This one makes it cover a repeated lesson too.
            commands.append(self._command("touch"))
            commands.append(("WAIT", replicas, int(self._settings.timeout_seconds * 500)))
        answers = self._send(commands) if commands else []
        if replicas and answers[-1] < replicas:
            raise StoreUnavailable(
                f"{self.name}: only {answers[-1]} of {replicas} replicas confirmed the lesson"
            )
        return answers[: len(arguments)]

    def _swap_with_table(self, swaps: Sequence[Swap], arguments: Iterator[list[object]]) -> list[Any] | None:
        """Write the new counts beside the old, and switch to them in the same step as the swaps.

        It does nothing if any swap is stale, or if anyone else changes a lesson meanwhile.
        """
        keys = [key_of(swap) for swap in swaps]
        head, _, lessons, *_ = self._step("look", "", "", 0, *map(field_of, keys))
        held = dict(zip(keys, lessons, strict=True))
        for key, (removed, added) in zip(keys, swaps, strict=True):
            if held[key] != (removed and codec.encode_lesson(removed)):
                return None
            held[key] = added and codec.encode_lesson(added)
        cells, steps = cell_steps(swaps)
        with self._staging() as (_, staged):
            # From the end, so that the string is too short if Redis loses it meanwhile.
            for start in reversed(range(0, SLOTS, RANGE)):
                at, size = start * SLOT_BYTES, RANGE * SLOT_BYTES
                data = bytearray(
                    self._call("GETRANGE", self._keys["counts"], at, at + size - 1).ljust(size, b"\0")
                )
                first, last = cells.searchsorted([2 * start, 2 * (start + RANGE)])
                add_to_cells(data, cells[first:last] - 2 * start, steps[first:last])
                self._call("SETRANGE", staged["counts"], at, memoryview(data))
            each = list(arguments)
            step = ("swap_all", head[1], _TABLE_BYTES, len(each[0]), *itertools.chain(*each))
            answers: list[Any] | None = self._call(
                *self._command(*step, more_keys=[*self._keys_of(HISTORY), staged["counts"]])
            )
        return answers

    def _has_room_for_a_table(self) -> bool:
        try:
            memory = self.server.run(lambda db: db.info("memory"))
            return bool(
                not memory["maxmemory"] or memory["maxmemory"] > memory["used_memory"] + 2 * _TABLE_BYTES
            )
        except (StoreUnavailable, KeyError):
            return False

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
        for page in self._scan("ledger", 4 * PAGE):
            yield [codec.decode_lesson(data) for data in page.values()]

    def lessons_of(self, user: str) -> Iterator[Lesson]:
        after, end = b"(" + field_of((user, "")), b"(" + user.encode() + b"\x01"
        while after:
            after, page = self._step("lessons_of", after, end, 4 * PAGE)
            yield from (codec.decode_lesson(data) for data in page if data)

    def unshared(self) -> Iterator[Lesson]:
        for pool in POOLS[2:]:
            cursor = None
            while cursor != 0:
                cursor, page = self._call("ZSCAN", self._keys[f"ages:{pool}"], cursor or 0, "COUNT", 4 * PAGE)
                found = self._call("HMGET", self._keys["ledger"], *(key for key, _ in page)) if page else ()
                yield from (codec.decode_lesson(data) for data in found if data)

    def users(self) -> set[str]:
        return {user.decode() for page in self._scan("users", 1_000) for user in page}

    def oldest(self, pool: int, keep: int, before: float) -> list[Lesson]:
        return [
            codec.decode_lesson(data) for data in self._step("oldest", int(pool), keep, before, PAGE) if data
        ]

    def replace(self, lessons: Iterable[Lesson], overwrite: bool) -> None:
        if sum(self.census().lessons) and not overwrite:
            raise NotEmpty(self.name)
        sizes = dict.fromkeys(_MODEL_KEYS, 0)
        with self._staging() as (mark, staged):
            for commands in restoring_commands(lessons, staged, mark, sizes):
                self._send(commands)
            [adopted] = self._send(
                [self._command("adopt", int(overwrite), mark, *sizes.values(), more_keys=staged.values())]
            )
        if adopted == 0:
            raise NotEmpty(self.name)
        if adopted < 0:
            raise StoreUnavailable(
                f"{self.name} lost data during the restore, so nothing was changed; try again"
            )

    def tidy(self) -> None:
        for mark in self._call("ZRANGEBYSCORE", self._prefix + "restoring", 0, time.time() - STAGING_SECONDS):
            self._drop_staged(mark.decode())

    def put(self, kind: str, records: Sequence[Record], keep: int = NO_LIMIT, since: float = 0) -> None:
        size = PAGE if any(record.detail for record in records) else RECORD_PAGE
        for start in range(0, len(records) or 1, size):
            page = records[start : start + size]
            news = encode_news(kind, page), NEWS_KEPT
            excess = self._step("put", keep, since, *news, *itertools.chain(*page), kind=kind)
        while excess > 0:
            excess = self._step("put", keep, since, b"", 0, kind=kind)

    def put_if(self, kind: str, record: Record, expected: bytes) -> bool:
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

    def close(self) -> None:
        self.server.close()

    def _scan(self, key: str, count: int) -> Iterator[dict[bytes, bytes]]:
        cursor, page = self._call("HSCAN", self._keys[key], 0, "COUNT", count)
        yield page
        while cursor:
            cursor, page = self._call("HSCAN", self._keys[key], cursor, "COUNT", count)
            yield page

    def _command(self, *arguments: object, more_keys: Iterable[str] = ()) -> tuple[object, ...]:
        keys = (*self._keys.values(), *more_keys)
        return ("EVALSHA", _SCRIPT_ID, len(keys), *keys, codec.FORMAT, *arguments)

    def _step(self, *arguments: object, kind: str = "") -> Any:
        return self._call(*self._command(*arguments, more_keys=self._keys_of(kind) if kind else ()))

    def _keys_of(self, kind: str) -> list[str]:
        return [f"{self._prefix}{kind}:{part}" for part in ("ages", "summaries", "details")]

    @contextmanager
    def _staging(self) -> Iterator[tuple[str, dict[str, str]]]:
        """A mark, and keys beside the model's. With an expiry, a volatile-* policy could evict them."""
        mark = new_mark()
        try:
            self._call("ZADD", self._prefix + "restoring", time.time(), mark)
            yield mark, self._staged_keys(mark)
        finally:
            with suppress(StoreUnavailable):
                self._drop_staged(mark)

    def _staged_keys(self, mark: str) -> dict[str, str]:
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
