"""The categories of every column, laid end to end so that one flat table holds all their counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from spamd.bayes import inputs
from spamd.bayes.likelihood import Array
from spamd.bayes.sparse import Matrix, Sparse, refilled, stored

MAX_CODE = 1 << 20
MISSING, UNSEEN = -1, -2
"""Slots that follow those of the categories, counted from the end."""


class Cells(NamedTuple):
    """A category is a whole-number code or a name."""

    codes: Matrix
    """MISSING where the cell is empty or has a name."""
    names: dict[int, list[str]]
    """For each column that has names, each row's, or ''."""

    @classmethod
    def read(cls, X: Matrix) -> "Cells":
        if isinstance(X, Sparse):
            return cls(_codes(X.distinct()), {})
        if X.dtype.kind in "biuf":
            return cls(_codes(X), {})
        numbers, names = np.full(X.shape, np.nan), {}
        for column, values in enumerate(X.T.tolist()):
            if set(map(type, values)) != {str}:
                numbers[:, column] = [value if is_number(value) else np.nan for value in values]
                values = ["" if is_number(value) else name_of(value) for value in values]
            if any(values):
                names[column] = values
        return cls(_codes(numbers), names)


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating | np.bool_)


def name_of(value: Any) -> str:
    if inputs.is_missing(value):
        return ""
    # A data frame turns 3 into 3.0 once its column has a gap.
    return str(int(value) if isinstance(value, float | np.floating) and float(value).is_integer() else value)


def _codes(X: Matrix) -> Matrix:
    values = stored(X)
    if not (values.min(initial=0) >= 0 and float(values.max(initial=0)) < MAX_CODE):
        values = values.astype(float)
        inputs.refuse(X, values < 0, "Negative values in data cannot be category codes: pass strings")
        inputs.refuse(X, values >= MAX_CODE, f"Category codes must be below {MAX_CODE}: pass strings")
        values[np.isnan(values)] = MISSING
    return refilled(X, values.astype(np.intp, copy=False))


@dataclass(eq=False)
class Layout:
    """A column's slots are its codes from 0 to the highest, then its names in order."""

    n_codes: Array
    names: dict[int, list[str]]

    @classmethod
    def of(cls, cells: Cells) -> "Layout":
        if isinstance(cells.codes, Sparse):
            highest = np.zeros(cells.codes.shape[1], dtype=np.intp)
            np.maximum.at(highest, cells.codes.indices, cells.codes.data)
        else:
            highest = cells.codes.max(axis=0)
        return cls(highest + 1, {column: sorted(set(names) - {""}) for column, names in cells.names.items()})

    @cached_property
    def sizes(self) -> Array:
        sizes = self.n_codes.copy()
        for column, names in self.names.items():
            sizes[column] += len(names)
        return sizes

    @cached_property
    def starts(self) -> Array:
        starts: Array = self.sizes.cumsum() - self.sizes
        return starts

    @cached_property
    def columns(self) -> Array:
        """The column of each slot."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def _name_slots(self) -> dict[int, dict[str, int]]:
        return {
            column: {
                name: slot for slot, name in enumerate(names, self.starts[column] + self.n_codes[column])
            }
            for column, names in self.names.items()
        }

    def categories(self, column: int) -> Array:
        codes = np.arange(self.n_codes[column])
        return np.array(codes.tolist() + self.names[column], dtype=object) if column in self.names else codes

    def slots(self, cells: Cells) -> Array:
        """The slot of each stored cell, or MISSING or UNSEEN."""
        columns = cells.codes.indices if isinstance(cells.codes, Sparse) else slice(None)
        slots = self.code_slots(stored(cells.codes), columns)
        for column, names in cells.names.items():
            known = self._name_slots.get(column, {})
            pairs = zip(names, slots[:, column].tolist(), strict=True)
            slots[:, column] = [known.get(name, UNSEEN) if name else slot for name, slot in pairs]
        return slots

    def code_slots(self, codes: Array, columns: Array | slice = slice(None)) -> Array:
        slots: Array = codes + self.starts[columns]
        slots[codes >= self.n_codes[columns]] = UNSEEN
        slots[codes < 0] = MISSING
        return slots

    def union(self, other: "Layout") -> "Layout":
        names = {
            column: sorted({*self.names.get(column, ()), *other.names.get(column, ())})
            for column in self.names.keys() | other.names.keys()
        }
        return Layout(np.maximum(self.n_codes, other.n_codes), names)

    def padded(self, least: Array | int) -> "Layout":
        """With unused codes added until each column has `least` categories."""
        lacking = np.maximum(least - self.sizes, 0)
        return Layout(self.n_codes + lacking, self.names) if lacking.any() else self

    def pruned(self, used: Array) -> "Layout":
        """Without the names, and the highest codes, whose slots are not `used`."""
        slots = np.flatnonzero(used)
        columns = self.columns[slots]
        codes = slots - self.starts[columns]
        n_codes = np.zeros_like(self.n_codes)
        np.maximum.at(n_codes, columns, np.where(codes < self.n_codes[columns], codes + 1, 0))
        kept = {
            column: [name for name, slot in known.items() if used[slot]]
            for column, known in self._name_slots.items()
        }
        return Layout(n_codes, {column: names for column, names in kept.items() if names})

    def places_in(self, wider: "Layout") -> Array:
        """Where each slot lies in a layout that has all these categories."""
        places: Array = np.arange(len(self.columns)) + (wider.starts - self.starts)[self.columns]
        for column, known in self._name_slots.items():
            places[list(known.values())] = [wider._name_slots[column][name] for name in known]
        return places

    def moved(self, count: Array, wider: "Layout") -> Array:
        """`count` (classes, slots) in the slots of a wider layout."""
        if wider is self:
            return count
        result = np.zeros((len(count), len(wider.columns)))
        result[:, self.places_in(wider)] = count
        return result

    def column_sums(self, count: Array) -> Array:
        """`count` (classes, slots) summed as (classes, columns)."""
        sums = np.zeros((len(count), len(self.sizes)))
        filled = self.sizes > 0
        sums[:, filled] = np.add.reduceat(count, self.starts[filled], axis=1)
        return sums
