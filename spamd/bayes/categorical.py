"""Categorical Naive Bayes: a table of how often each class has each value of each column."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from spamd.bayes import archive, inputs
from spamd.bayes.categories import MAX_CODE, MISSING, UNSEEN, Cells, Layout
from spamd.bayes.counts import smoothed
from spamd.bayes.family import Batch, Family, never_learned, remainder, require_within, widened
from spamd.bayes.likelihood import Array, Values, multinomial_term
from spamd.bayes.naive import DiscreteNB
from spamd.bayes.sparse import Matrix, Sparse


@dataclass(eq=False)
class Tallies(Family):
    seen: Layout
    count: Array
    """(classes, slots of `seen`)"""
    alpha: Values
    least: Array | int = 0
    """How many categories each column is taken to have, at least."""

    @classmethod
    def empty(cls, n_classes: int, n_features: int, alpha: Values, least: Array | int = 0) -> Self:
        return cls(Layout(np.zeros(n_features, dtype=np.intp), {}), np.zeros((n_classes, 0)), alpha, least)

    def read(self, X: Matrix) -> Cells:
        return Cells.read(X)

    def _tally(self, rows: Cells, batch: Batch, layout: Layout) -> Array | None:
        """The rows' counts, or None if the layout lacks one of their categories."""
        slots, codes = layout.slots(rows), rows.codes
        if slots.min(initial=0) == UNSEEN:
            return None
        n_classes, width = len(self.count), len(layout.columns) + 1
        firsts = batch.classes * width + 1
        if isinstance(codes, Sparse):
            cells, weights = slots + codes.spread(firsts), codes.spread(batch.weights)
        else:
            cells, weights = slots + firsts[:, None], batch.weights.repeat(codes.shape[1])
        # Each class's first bin takes its missing cells.
        count = np.bincount(cells.ravel(), weights, n_classes * width).reshape(n_classes, width)[:, 1:]
        if isinstance(codes, Sparse):
            given = codes.holding(np.ones(len(slots))).group_sums(batch.classes, batch.weights, n_classes)
            total = np.bincount(batch.classes, batch.weights, n_classes)[:, None] + np.zeros(given.shape)
            zeros, coded = remainder(total, given, "a count of zeros"), layout.n_codes > 0
            if zeros[:, ~coded].any():
                return None
            count = count.astype(float)
            count[:, layout.starts[coded]] += zeros[:, coded]
        return count

    def plus(self, rows: Cells, batch: Batch) -> Self:
        layout = self.seen
        count = self._tally(rows, batch, layout) if self.count.size else None
        if count is None:
            layout = layout.union(Layout.of(rows))
            count = self._tally(rows, batch, layout)
        return replace(self, seen=layout, count=self.seen.moved(self.count, layout) + count)

    def minus(self, rows: Cells, batch: Batch) -> Self:
        # A row of weight 0 may hold a category that an earlier unlearning pruned.
        layout = self.seen if batch.weights.all() else self.seen.union(Layout.of(rows))
        taken = self._tally(rows, batch, layout)
        if taken is None:
            raise never_learned("the model has not seen one of their categories")
        left = remainder(self.seen.moved(self.count, layout), taken, "a category's count")
        require_within(layout.column_sums(left), batch.class_count, "a value")
        pruned = layout.pruned(left.sum(axis=0) > 0)
        return replace(self, seen=pruned, count=left[:, pruned.places_in(layout)])

    def merged(self, other: Self, ours: Array, theirs: Array) -> Self:
        layout = self.seen.union(other.seen)
        count = widened(self.seen.moved(self.count, layout), ours)
        count += widened(other.seen.moved(other.count, layout), theirs)
        return replace(self, seen=layout, count=count)

    @cached_property
    def layout(self) -> Layout:
        return self.seen.padded(self.least)

    @cached_property
    def padded_count(self) -> Array:
        return self.seen.moved(self.count, self.layout)

    @cached_property
    def _totals(self) -> Array:
        return self.layout.column_sums(self.padded_count)

    @cached_property
    def log_p(self) -> Array:
        columns = self.layout.columns
        alpha, sizes = (self.alpha + np.zeros(len(self.layout.sizes)))[columns], self.layout.sizes[columns]
        p = smoothed(self.padded_count, self._totals[:, columns], alpha, alpha * sizes)
        with np.errstate(divide="ignore"):
            # With no counts and no smoothing, take the limit as alpha falls to 0.
            return multinomial_term(np.where(np.isnan(p), 1 / sizes, p))

    @cached_property
    def _table(self) -> Array:
        """(slots, classes), then zeros for UNSEEN and MISSING: neither is evidence."""
        return np.ascontiguousarray(np.vstack([self.log_p.T, np.zeros((2, len(self.count)))]))

    def _sum_slots(self, slots: Array) -> Array:
        sums: Array = self._table.take(slots.T, axis=0).sum(axis=0)
        return sums

    def log_likelihood(self, rows: Cells) -> Array:
        slots, codes = self.layout.slots(rows), rows.codes
        if not isinstance(codes, Sparse):
            return inputs.by_blocks(self._sum_slots, slots, codes.shape[1] * len(self.count))
        result = codes.sum_over_zeros(self._table[self._zero_slots])
        for label, log_p in enumerate(self._table.T):
            result[:, label] += codes.row_sums(log_p[slots])
        return result

    @cached_property
    def _zero_slots(self) -> Array:
        return self.layout.code_slots(np.zeros_like(self.layout.n_codes))

    def _row_slots(self, rows: Cells, row: int) -> Array:
        if isinstance(rows.codes, Sparse):
            return self.layout.code_slots(rows.codes.dense_row(row).astype(np.intp))
        names = {column: [names[row]] for column, names in rows.names.items()}
        return self.layout.slots(Cells(rows.codes[row : row + 1], names)).ravel()

    def terms(self, rows: Cells, row: int) -> Array:
        return self._table[self._row_slots(rows, row)].T

    def surprise(self, rows: Cells) -> tuple[Array, Array]:
        """A category never seen gets the probability that it would have if it were listed."""
        slots, codes = self.layout.slots(rows), rows.codes
        p = smoothed(np.zeros(1), self._totals, self.alpha, self.alpha * (self.layout.sizes + 1))
        unseen, missing = (slots == UNSEEN).astype(float), (slots == MISSING).astype(float)
        strange: Matrix = codes.holding(unseen) if isinstance(codes, Sparse) else unseen
        gaps = codes.row_sums(missing) if isinstance(codes, Sparse) else missing.sum(axis=1)
        result = self.log_likelihood(rows) + strange @ multinomial_term(np.where(p > 0, p, 1)).T
        result[strange @ (p == 0).T.astype(float) > 0] = -np.inf
        return result, codes.shape[1] - gaps

    def by_column(self, table: Array) -> list[Array]:
        return np.split(table, self.layout.starts[1:], axis=1)

    def sample(self, label: int, n: int, random: "np.random.Generator") -> Array:
        plain = not self.layout.names and self.layout.sizes.all()
        rows = np.empty((n, len(self.layout.sizes)), dtype=int if plain else object)
        for column, log_p in enumerate(self.by_column(self.log_p)):
            if log_p.size:
                rows[:, column] = random.choice(self.layout.categories(column), n, p=np.exp(log_p[label]))
        return rows

    def linear(self) -> tuple[Array, Array]:
        return np.zeros(len(self.count)), self.log_p

    def arrays(self) -> dict[str, Array]:
        names = archive.to_json(list(self.seen.names.items()))
        return {"category_count": self.count, "category_codes": self.seen.n_codes, "category_names": names}

    def restored(self, arrays: dict[str, Array], class_count: Array) -> Self:
        n_codes = archive.member(arrays, "category_codes", len(self.seen.n_codes)).astype(np.intp)
        layout = Layout(n_codes, dict(archive.from_json(arrays["category_names"])))
        count = archive.member(arrays, "category_count", len(class_count), layout.sizes.sum())
        return replace(self, seen=layout, count=count)


@dataclass(kw_only=True, eq=False, repr=False)
class CategoricalNB(DiscreteNB[Tallies]):
    """Naive Bayes for categories: strings, or whole-number codes from 0. None, NaN and '' are missing."""

    _input_tags: ClassVar[dict[str, bool]] = dict.fromkeys(
        ["sparse", "categorical", "string", "allow_nan", "positive_only"], True
    )
    min_categories: Any = None

    def _least(self, n_features: int) -> Array | int:
        if self.min_categories is None:
            return 0
        least = inputs.amounts("min_categories", self.min_categories, n_features, "feature")
        if (least % 1).any() or least.max() > MAX_CODE:
            raise ValueError(f"min_categories must hold whole numbers up to {MAX_CODE}")
        return least.astype(np.intp)

    def _empty(self, n_classes: int, n_features: int) -> Tallies:
        return Tallies.empty(n_classes, n_features, self._alpha(n_features), self._least(n_features))

    def _tuned(self, family: Tallies) -> Tallies:
        width = self.n_features_in_
        return Tallies(family.seen, family.count, self._alpha(width), self._least(width))

    @property
    def categories_(self) -> list[Array]:
        return [self._fitted.layout.categories(column) for column in range(len(self.n_categories_))]

    @property
    def n_categories_(self) -> Array:
        return self._fitted.layout.sizes

    @property
    def category_count_(self) -> list[Array]:
        return self._fitted.by_column(self._fitted.padded_count)

    @property
    def feature_log_prob_(self) -> list[Array]:
        return self._fitted.by_column(self._fitted.log_p)
