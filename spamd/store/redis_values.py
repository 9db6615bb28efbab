"""Lessons and changes as the arguments and answers of Redis's commands."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamd.core import SLOTS, Lesson
from spamd.store import codec
from spamd.store.cells import SLOT_BYTES, cell_step, cell_steps
from spamd.store.interface import CHANGES_KEPT, PAGE, POOLS, Change, Key, Position, Swap, key_of, pool_of
from spamd.store.table import Table, totals_of

RANGE = 1 << 16
"""Slots read or written at once: 768 KiB."""
_CELL_BITS = 48


def field_of(key: Key) -> bytes:
    return "\0".join(key).encode()


def position_of(head: list[bytes]) -> Position:
    return Position(int(head[0]), head[1].decode())


def change_of(name: bytes, entry: list[bytes]) -> Change:
    follows, mark, old, new = entry[1::2]
    position = Position(int(name.partition(b"-")[0]), mark.decode())
    return Change(follows.decode(), position, codec.decode_optional(old), codec.decode_optional(new))


def swap_arguments(
    mark: str, removed: Lesson | None, added: Lesson | None, with_places: bool
) -> list[object]:
    key = key_of((removed, added))
    totals = (totals_of(added) - totals_of(removed)).tolist()
    words = " ".join(f"INCRBY i64 #{index} {step}" for index, step in enumerate(totals) if step)
    arguments: list[object] = [
        CHANGES_KEPT,
        mark,
        field_of(key),
        key[0],
        added.time if added else 0,
        words,
    ]
    for lesson, sign in ((removed, -1), (added, 1)):
        if not lesson:
            arguments += ["", "", "", ""]
            continue
        places = b""
        if lesson.weight and with_places:
            places = _words((lesson.slots.astype(np.int64) * 2 + lesson.label) * _CELL_BITS)
        arguments += [codec.encode_lesson(lesson), pool_of(lesson), sign * cell_step(lesson), places]
    return arguments


def summed_cells(swaps: Iterable[Swap]) -> bytes:
    """Each place that these swaps change, followed by the sum of their steps there."""
    cells, steps = cell_steps(swaps)
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    return _words(np.column_stack((cells[firsts] * _CELL_BITS, np.add.reduceat(steps, firsts))).ravel())


def _words(numbers: NDArray[np.int64]) -> bytes:
    return msgspec.json.encode(numbers.tolist())[1:-1].replace(b",", b" ")


def restoring_commands(
    lessons: Iterable[Lesson], keys: Mapping[str, str], mark: str, sizes: dict[str, int]
) -> Iterator[list[tuple[object, ...]]]:
    """Batches of repeatable commands that build a model under `keys`. `sizes` gets each key's length."""
    table, last_feedback = Table(), 0.0
    users: Counter[str] = Counter()
    remaining = iter(lessons)
    while page := list(itertools.islice(remaining, PAGE)):
        commands: list[tuple[object, ...]] = []
        for lesson in page:
            field, ages = field_of((lesson.user, lesson.identity)), f"ages:{POOLS[pool_of(lesson)]}"
            commands.append(("HSET", keys["ledger"], field, codec.encode_lesson(lesson)))
            commands.append(("ZADD", keys[ages], lesson.time, field))
            if lesson.user:
                users[lesson.user] += 1
                commands.append(("ZADD", keys["by-user"], 0, field))
                commands.append(("HSET", keys["users"], lesson.user, users[lesson.user]))
            table.swap(None, lesson)
            sizes["ledger"] += 1
            sizes[ages] += 1
            last_feedback = max(last_feedback, lesson.time)
        yield commands
    # From the end, so that the string is too short if Redis loses it meanwhile.
    for start in reversed(range(0, SLOTS, RANGE)):
        if data := table.read(start, RANGE).rstrip(b"\0"):
            sizes["counts"] = sizes["counts"] or start * SLOT_BYTES + len(data)
            yield [("SETRANGE", keys["counts"], start * SLOT_BYTES, data)]
    head = ("number", 1, "mark", mark, "format", codec.FORMAT, "last_feedback", last_feedback)
    totals = codec.encode_totals(table.totals)
    sizes.update(
        {"head": len(head) // 2, "totals": len(totals), "by-user": users.total(), "users": len(users)}
    )
    yield [("SET", keys["totals"], totals), ("HSET", keys["head"], *head)]
