"""A map from text to a number in about 24 bytes an entry, a fifth of what a dict takes.

Only each key's 64-bit hash is kept. Python salts it anew in each daemon, so no sender can aim for a match.
One thread at a time may change the map, while any number read it.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

_MOST_CHANGES = 2_048


class _State(NamedTuple):
    hashes: "array[int]"
    """Sorted."""
    numbers: "array[float]"
    sieve: bytes
    """1 at the low bits of each hash. It spares a search for most keys that are absent."""
    changes: dict[int, float]
    """Since the other three were built."""


class Fingerprints:
    _state: _State
    """It is replaced whole, so readers need no lock."""

    def __init__(self, pairs: Iterable[tuple[str, float]] = ()) -> None:
        hashes, numbers = array("q"), array("d")
        for key, number in pairs:
            hashes.append(hash(key))
            numbers.append(number)
        self._settle(hashes, numbers, None)

    def __len__(self) -> int:
        """At most this many entries are held."""
        return len(self._state.hashes) + len(self._state.changes)

    def get_all(self, keys: Sequence[str]) -> list[float]:
        """0 for a key that is not there."""
        hashes, numbers, sieve, changes = self._state
        found, last, low_bits = [], len(hashes) - 1, len(sieve) - 1
        for wanted in map(hash, keys):
            if wanted in changes:
                found.append(changes[wanted])
            elif sieve[wanted & low_bits] and hashes[place := bisect_left(hashes, wanted, 0, last)] == wanted:
                found.append(numbers[place])
            else:
                found.append(0)
        return found

    def set(self, key: str, number: float) -> None:
        """0 deletes."""
        changes = self._state.changes
        changes[hash(key)] = number
        if len(changes) >= _MOST_CHANGES:
            self.compact()

    def compact(self, keep: int | None = None) -> None:
        """Fold the changes in, and keep only that many of the entries with the highest numbers."""
        hashes, numbers, _, changes = self._state
        self._settle(hashes + array("q", changes), numbers + array("d", changes.values()), keep)

    def _settle(self, written: "array[int]", values: "array[float]", keep: int | None) -> None:
        # Reversed, so that the last number written for a key is the one that stays.
        hashes, places = np.unique(np.asarray(written)[::-1], return_index=True)
        numbers = np.asarray(values)[::-1][places]
        kept = np.flatnonzero(numbers)
        if keep is not None and len(kept) > keep:
            kept = np.sort(kept[np.argsort(numbers[kept])[len(kept) - keep :]])
        hashes, numbers = hashes[kept], numbers[kept]
        sieve = np.zeros(4 << len(kept).bit_length(), np.uint8)
        sieve[hashes & (len(sieve) - 1)] = 1
        self._state = _State(array("q", hashes.tobytes()), array("d", numbers.tobytes()), sieve.tobytes(), {})
