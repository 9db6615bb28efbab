"""Sorted runs of 64-bit entries, each a sum over one user's lessons of one class in one slot.

A lesson that is taken back adds negative entries, which cancel when runs are merged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.kernels import kernel

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

# An entry's fields, by their lowest bit. The weight starts at 0.
LESSONS, NEGATIVE, CONTRADICTS, USER, LABEL, SLOT = 14, 20, 21, 22, 40, 41
MOST_LESSONS = (1 << NEGATIVE - LESSONS) - 1
MOST_USERS = 1 << LABEL - USER
_SECTION = 16


class Run(NamedTuple):
    entries: Integers
    starts: NDArray[np.intp]
    """Where each section begins, and the last one ends. A kernel searches only the slot's section."""
    shift: int
    """A slot's section is its number without this many low bits."""

    @classmethod
    def of(cls, entries: Integers) -> "Run":
        last = int(entries[-1]) >> SLOT if len(entries) else 0
        shift = max(0, last.bit_length() - (len(entries) // _SECTION).bit_length())
        starts = entries.searchsorted(np.arange((last >> shift) + 1) << shift + SLOT)
        return cls(entries, np.append(starts, len(entries)), shift)


class Index(NamedTuple):
    runs: Sequence[tuple[Run, Run]]
    """For each label."""
    limits: Sequence[int]
    """Entries count only under these slots: one for each value of CONTRADICTS."""


def matching(index: Index, label: int, lows: Integers, bit: int) -> Integers:
    """The entries, sorted, that equal one of `lows` from that bit up."""
    highs, found = lows + ((1 << bit) - 1), []
    for run, _, _ in index.runs[label]:
        starts = run.searchsorted(lows)
        sizes = run.searchsorted(highs, "right") - starts
        places = (starts + sizes - sizes.cumsum()).repeat(sizes)
        found.append(run.take(places + np.arange(len(places))))
    entries = np.concatenate(found)
    entries.sort(kind="stable")
    return below(entries, index.limits)


def below(entries: Integers, limits: Sequence[int]) -> Integers:
    """Those whose slot is under the limit, of which there is one for each value of CONTRADICTS."""
    if not len(entries) or entries[-1] >> SLOT < min(limits):
        return entries
    return entries[entries >> SLOT < np.take(limits, entries >> CONTRADICTS & 1)]


def summed(entries: Integers, bit: int) -> tuple[Integers, Integers, Integers]:
    """The distinct values of sorted entries from that bit up, with the lessons and the weight of each."""
    keys = entries >> bit
    is_first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    [firsts] = is_first.nonzero()
    # Both sums are taken at once, with the lessons in the high half.
    values = (entries >> LESSONS & MOST_LESSONS) << 32 | entries & (1 << LESSONS) - 1
    values *= 1 - (entries >> NEGATIVE - 1 & 2)
    sums = np.add.reduceat(values, firsts)
    [kept] = (sums > 0).nonzero()
    sums = sums.take(kept)
    return keys.take(firsts.take(kept)), sums >> 32, sums & 0xFFFFFFFF


@kernel
def merge(first: Integers, second: Integers, limits: Sequence[int], into: Integers) -> int:
    """Writes one run with the same sums, and returns its length. A large sum takes several entries."""
    both = np.sort(np.concatenate([first, second]), kind="stable")
    keys, lessons, weights = summed(below(both, limits), CONTRADICTS)
    entries = keys << CONTRADICTS | lessons << LESSONS | weights
    [large] = (lessons > MOST_LESSONS).nonzero()
    pieces = -(-lessons[large] // MOST_LESSONS)
    whole, divisor = large.repeat(pieces), pieces.repeat(pieces)
    turn = np.arange(len(whole)) - (pieces.cumsum() - pieces).repeat(pieces)
    shares = (lessons[whole] + turn) // divisor << LESSONS | (weights[whole] + turn) // divisor
    entries = np.append(np.delete(entries, large), keys[whole] << CONTRADICTS | shares)
    into[: len(entries)] = np.sort(entries, kind="stable")
    return len(entries)
