"""The bytes of the table of counts, which are the same in Redis, in SQLite and in memory.

A slot has a cell for ham and then one for spam. A cell is 48 bits, big-endian: the weight above, and the
number of lessons in the low 20. A change to this needs a new format and a migration.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from spamd.core import Lesson, Slots
from spamd.kernels import kernel

SLOT_BYTES = 12
_LESSON_BITS = 20

Bytes = NDArray[np.uint8]


def cell_step(lesson: Lesson) -> int:
    """What a shared lesson adds to its class's cell in each of its slots."""
    return lesson.weight << _LESSON_BITS | 1


def cell_steps(
    swaps: Iterable[tuple[Lesson | None, Lesson | None]],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The cells that these swaps change, ascending and with repeats, and what is added to each."""
    signed = [(lesson, sign) for swap in swaps for lesson, sign in zip(swap, (-1, 1), strict=True)]
    shared = [(lesson, sign * cell_step(lesson)) for lesson, sign in signed if lesson and lesson.weight]
    # With its lesson's number in the low bits of each cell, one plain sort orders both.
    numbered = [
        (each.slots.astype(np.int64) * 2 + each.label) << 32 | n for n, (each, _) in enumerate(shared)
    ]
    ordered = np.sort(np.concatenate([np.empty(0, np.int64), *numbered]))
    return ordered >> 32, np.array([step for _, step in shared], np.int64)[ordered & 0xFFFFFFFF]


@kernel
def add_to_cells(data: bytearray, places: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
    """Add each step to the cell at its place. Places ascend, and may repeat."""
    firsts = np.flatnonzero(np.diff(places, prepend=-1))
    _add(np.frombuffer(data, "V6"), places[firsts], np.add.reduceat(steps, firsts))


@kernel
def add_to_slots(data: Bytes, slots: Slots, label: int, step: int) -> None:
    _add(data.view("V6"), slots.astype(np.int64) * 2 + label, step)


@kernel
def cells_at(data: Bytes, slots: Slots) -> NDArray[np.uint32]:
    """The rows of `Counts.cells` for these slots."""
    pairs = _widen(data.view(f"V{SLOT_BYTES}").take(slots).tobytes())
    lessons, weights = pairs & (1 << _LESSON_BITS) - 1, pairs >> _LESSON_BITS
    cells = np.empty((len(slots), 4), np.uint32)
    # Column by column is several times quicker than in rows of two.
    cells[:, 0], cells[:, 1] = lessons[::2], lessons[1::2]
    cells[:, 2], cells[:, 3] = weights[::2], weights[1::2]
    return cells


def _add(cells: NDArray[np.void], places: NDArray[np.int64], steps: NDArray[np.int64] | int) -> None:
    sums = (_widen(cells.take(places).tobytes()) + steps).astype(">i8")
    cells.put(places, sums.view([("unused", "V2"), ("cell", "V6")])["cell"])


def _widen(data: bytes) -> NDArray[np.int64]:
    overlapping = np.ndarray(len(data) // 6, ">u8", data + b"\0\0", strides=(6,))
    cells: NDArray[np.int64] = (overlapping >> 16).view(np.int64)
    return cells
