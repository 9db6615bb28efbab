"""Multinomial and Bernoulli Naive Bayes: a table of counts, and a log-likelihood linear in the row."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from spamd.bayes import archive, inputs
from spamd.bayes.family import Batch, Family, never_learned, remainder, require_within, widened
from spamd.bayes.likelihood import (
    Array,
    Values,
    bernoulli_absent,
    bernoulli_present,
    m_estimate,
    multinomial_term,
)
from spamd.bayes.naive import DiscreteNB
from spamd.bayes.sparse import Matrix, Sparse, dense_row, refilled, stored

Columns = Array | slice


def smoothed(count: Array, total: Array, alpha: Values, alpha_sum: Values) -> Array:
    """The m-estimate that adds `alpha` to each count, where a class's alphas add up to `alpha_sum`."""
    with np.errstate(invalid="ignore"):
        return m_estimate(count, total, alpha / (alpha_sum + (alpha_sum == 0)), alpha_sum)


@dataclass
class _Linear:
    """bias + row·weights. Zero probabilities are tracked separately, since 0·∞ would give NaN."""

    bias: Array
    weights: Array
    """(features, classes)"""
    vetoes: "_Linear | None" = None

    def __post_init__(self) -> None:
        self.weights = np.ascontiguousarray(self.weights)

    def __call__(self, rows: Matrix) -> Array:
        result: Array = rows @ self.weights
        result += self.bias
        if self.vetoes:
            result[self.vetoes(rows) > 0] = -np.inf
        return result


@dataclass(eq=False)
class _Counts(Family):
    count: Array
    """(classes, features). Learning changes it in place, so a row costs only the cells that it has."""
    class_count: Array
    alpha: Values
    threshold: float | None = None
    has_scored: bool = False

    @property
    @abstractmethod
    def p(self) -> Array:
        """Each feature's probability in each class."""

    @abstractmethod
    def _form(self, columns: Columns) -> _Linear:
        """The log-likelihood of a row that is zero outside `columns`, as a function of those."""

    @cached_property
    def form(self) -> _Linear:
        return self._form(slice(None))

    @abstractmethod
    def _require_consistent(self, count: Array, class_count: Array) -> None: ...

    def _with(self, count: Array, class_count: Array) -> Self:
        return type(self)(count, class_count, self.alpha, self.threshold)

    def _sums(self, rows: Matrix, classes: Array, weights: Array, n_classes: int) -> Array:
        if isinstance(rows, Sparse):
            return rows.group_sums(classes, weights, n_classes)
        sums: Array = ((classes == np.arange(n_classes)[:, None]) * weights) @ rows
        return sums

    def plus(self, rows: Matrix, batch: Batch) -> Self:
        if len(rows) > 1:
            self.count += self._sums(rows, batch.classes, batch.weights, len(self.count))
        elif isinstance(rows, Sparse):
            np.add.at(self.count[batch.classes[0]], rows.indices, rows.data * batch.weights[0])
        else:
            self.count[batch.classes[0]] += rows[0] * batch.weights[0]
        return self._with(self.count, batch.class_count)

    def minus(self, rows: Matrix, batch: Batch) -> Self:
        touched, classes = np.unique(batch.classes, return_inverse=True)
        taken = self._sums(rows, classes, batch.weights, len(touched))
        left = remainder(self.count[touched], taken, "a feature's count")
        self._require_consistent(left, batch.class_count[touched])
        self.count[touched] = left
        return self._with(self.count, batch.class_count)

    def merged(self, other: Self, ours: Array, theirs: Array) -> Self:
        if other.threshold != self.threshold:
            raise ValueError(f"cannot merge binarize={self.threshold} with binarize={other.threshold}")
        return self._with(
            widened(self.count, ours) + widened(other.count, theirs),
            widened(self.class_count, ours) + widened(other.class_count, theirs),
        )

    def log_likelihood(self, rows: Matrix) -> Array:
        # With one prediction between updates, taking the log of the whole table costs more than it saves.
        if not self.has_scored and isinstance(rows, Sparse) and len(rows) == 1:
            self.has_scored = True
            return self._form(rows.indices)(rows.data[None])
        return self.form(rows)

    def linear(self) -> tuple[Array, Array]:
        return self.form.bias - (np.inf if self.form.vetoes else 0), self.form.weights.T

    def arrays(self) -> dict[str, Array]:
        return {"feature_count": self.count}

    def restored(self, arrays: dict[str, Array], class_count: Array) -> Self:
        return self._with(archive.member(arrays, "feature_count", *self.count.shape), class_count)

    @cached_property
    def log_p(self) -> Array:
        with np.errstate(divide="ignore"):
            return multinomial_term(self.p)


def _times(values: Array, log_p: Array) -> Array:
    """values·log_p, with 0·∞ as 0."""
    return values * np.where(values > 0, log_p, 0)


class _Multinomial(_Counts):
    def read(self, X: Matrix) -> Matrix:
        return inputs.counts(X)

    @cached_property
    def _totals(self) -> Array:
        totals: Array = self.count.sum(axis=1, keepdims=True)
        return totals

    def _p(self, columns: Columns) -> Array:
        width = self.count.shape[1]
        alpha = self.alpha[columns] if isinstance(self.alpha, np.ndarray) else self.alpha
        alpha_sum = np.sum(self.alpha) if np.ndim(self.alpha) else self.alpha * width
        p = smoothed(self.count[:, columns], self._totals, alpha, alpha_sum)
        # With no counts and no smoothing, take the limit as alpha falls to 0.
        return p if alpha_sum else np.nan_to_num(p, nan=1 / width)

    @property
    def p(self) -> Array:
        return self._p(slice(None))

    def _form(self, columns: Columns) -> _Linear:
        p, bias = self._p(columns).T, np.zeros(len(self.count))
        if p.all():
            return _Linear(bias, multinomial_term(p))
        return _Linear(bias, multinomial_term(np.where(p > 0, p, 1)), _Linear(bias, (p == 0).astype(float)))

    def _require_consistent(self, count: Array, class_count: Array) -> None:
        if count[class_count == 0].any():
            raise never_learned("a class would have counts but no rows")

    def terms(self, rows: Matrix, row: int) -> Array:
        return _times(dense_row(rows, row), self.log_p)

    def surprise(self, rows: Matrix) -> tuple[Array, Array]:
        return self.form(rows), (rows @ np.ones((rows.shape[1], 1)))[:, 0]

    def sample(self, label: int, n: int, random: "np.random.Generator", length: int | None = None) -> Array:
        if length is None:
            length = max(1, round(self._totals[label, 0] / (self.class_count[label] or 1)))
        return random.multinomial(length, self.p[label], size=n)


class _Bernoulli(_Counts):
    def read(self, X: Matrix) -> Matrix:
        X = inputs.finite(X.distinct() if isinstance(X, Sparse) else X)
        values = stored(X)
        if self.threshold is not None:
            return refilled(X, (values > self.threshold).astype(float))
        inputs.refuse(X, (values < 0) | (values > 1), "With binarize=None, values must lie from 0 to 1")
        return X

    def _share(self, count: Array) -> Array:
        p = smoothed(count, self.class_count[:, None], self.alpha, 2 * self.alpha)
        # With no rows and no smoothing, take the limit as alpha falls to 0.
        return p if self.class_count.all() else np.nan_to_num(p, nan=0.5)

    @property
    def p(self) -> Array:
        return self._share(self.count)

    @cached_property
    def _log_absent(self) -> Array:
        # Counting absences keeps the digits that 1 − p loses when p is near 1.
        absences = self.class_count[:, None] - self.count
        absences[absences < 1e-12 * self.class_count[:, None]] = 0
        with np.errstate(divide="ignore"):
            return multinomial_term(self._share(absences))

    def _form(self, columns: Columns) -> _Linear:
        p = self.p
        if p.min() > 0 and p.max() < 1 - 1e-5:
            return _Linear(bernoulli_absent(p).sum(axis=1), bernoulli_present(p[:, columns]).T)
        never, always = np.isneginf(self.log_p), np.isneginf(self._log_absent)
        present, absent = np.where(never, 0, self.log_p), np.where(always, 0, self._log_absent)
        vetoes = _Linear(always.sum(axis=1), (never.astype(float) - always).T[columns])
        weights = (present - absent).T[columns]
        return _Linear(absent.sum(axis=1), weights, vetoes if (never | always).any() else None)

    def _require_consistent(self, count: Array, class_count: Array) -> None:
        require_within(count, class_count, "a feature")

    def terms(self, rows: Matrix, row: int) -> Array:
        values = dense_row(rows, row)
        return _times(values, self.log_p) + _times(1 - values, self._log_absent)

    def surprise(self, rows: Matrix) -> tuple[Array, Array]:
        return self.form(rows), np.full(len(rows), rows.shape[1])

    def sample(self, label: int, n: int, random: "np.random.Generator") -> Array:
        present = random.random((n, self.count.shape[1])) < self.p[label]
        result: Array = present * (int(self.threshold or 0) + 1)
        return result


C = TypeVar("C", bound=_Counts)


class _CountingNB(DiscreteNB[C]):
    @property
    def feature_count_(self) -> Array:
        return self._fitted.count

    @property
    def feature_log_prob_(self) -> Array:
        return self._fitted.log_p


class MultinomialNB(_CountingNB[_Multinomial]):
    """Naive Bayes for counts, such as how often each word occurs in a text."""

    _input_tags: ClassVar[dict[str, bool]] = {"sparse": True, "positive_only": True}

    def _empty(self, n_classes: int, n_features: int) -> _Multinomial:
        return _Multinomial(np.zeros((n_classes, n_features)), np.zeros(n_classes), self._alpha(n_features))

    def _tuned(self, family: _Multinomial) -> _Multinomial:
        return _Multinomial(family.count, family.class_count, self._alpha(self.n_features_in_))

    def sample(self, label: Any, n: int = 1, random_state: Any = None, length: int | None = None) -> Array:
        """`n` rows drawn from a class, each of `length` words: by default the class's mean."""
        family, random = self._informed, np.random.default_rng(random_state)
        words = None if length is None else inputs.whole("length", length)
        return family.sample(self._place(label), inputs.whole("n", n), random, words)


@dataclass(kw_only=True, eq=False, repr=False)
class BernoulliNB(_CountingNB[_Bernoulli]):
    """Naive Bayes for features that are present (above `binarize`) or absent. Absence is evidence too."""

    _input_tags: ClassVar[dict[str, bool]] = {"sparse": True}
    binarize: float | None = 0.0

    def _empty(self, n_classes: int, n_features: int) -> _Bernoulli:
        return self._holding(np.zeros((n_classes, n_features)), np.zeros(n_classes))

    def _tuned(self, family: _Bernoulli) -> _Bernoulli:
        return self._holding(family.count, family.class_count)

    def _holding(self, count: Array, class_count: Array) -> _Bernoulli:
        threshold = None if self.binarize is None else inputs.amount("binarize", self.binarize)
        return _Bernoulli(count, class_count, self._alpha(count.shape[1]), threshold)
