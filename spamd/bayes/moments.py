"""Running means and variances that can be pooled and taken apart again (Chan, Golub and LeVeque)."""

from typing import NamedTuple

import numpy as np

from spamd.bayes.family import ROUNDING, never_learned, remainder
from spamd.bayes.likelihood import Array
from spamd.bayes.sparse import Matrix, Sparse

_EPSILON = float(np.finfo(float).eps)


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, where nothing divided by nothing is 0."""
    result: Array = top / (bottom + (bottom == 0))
    return result


class Moments(NamedTuple):
    """Each is (groups, features). NaN is left out, so every feature has its own weight."""

    weight: Array
    mean: Array
    scatter: Array
    """The weighted sum of squared distances from the mean."""

    @classmethod
    def zeros(cls, n_groups: int, n_features: int) -> "Moments":
        return cls(*np.zeros((3, n_groups, n_features)))

    @classmethod
    def of(cls, rows: Matrix, groups: Array, weights: Array, n_groups: int) -> "Moments":
        if isinstance(rows, Sparse):
            return _of_sparse(rows, groups, weights, n_groups)
        result = cls.zeros(n_groups, rows.shape[1])
        for group in np.flatnonzero(np.bincount(groups)):
            members = slice(None) if n_groups == 1 else groups == group
            found = _of_dense(rows[members], weights[members])
            result.weight[group], result.mean[group], result.scatter[group] = found
        return result

    def plus(self, other: "Moments") -> "Moments":
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        shift = gap * ratio(other.weight, weight)
        return Moments(weight, self.mean + shift, self.scatter + other.scatter + shift * self.weight * gap)

    def minus(self, other: "Moments", scale: Array) -> "Moments":
        """The inverse of `plus`. `scale` is the largest `self.scale()` that these sums have had."""
        weight = remainder(self.weight, other.weight, "a feature's count")
        emptied = weight == 0
        gap = self.mean - other.mean
        shift = gap * np.where(emptied, other.weight > 0, ratio(other.weight, weight))
        scatter = self.scatter - other.scatter - shift * self.weight * gap
        slack = 100 * ROUNDING * scale
        if (scatter < -slack).any() or (emptied & (scatter > slack)).any():
            raise never_learned("no rows could have the variance that would remain")
        scatter[emptied | (scatter <= 256 * _EPSILON * scale)] = 0
        return Moments(weight, np.where(emptied, 0, self.mean + shift), scatter)

    def scale(self) -> Array:
        """The size of the numbers whose rounding errors the scatter carries."""
        size = np.abs(self.mean) * np.sqrt(self.weight)
        result: Array = self.scatter + size * (np.sqrt(self.scatter) + _EPSILON * size)
        return result

    def pooled(self) -> "Moments":
        """All groups as one."""
        weight = self.weight.sum(axis=0, keepdims=True)
        mean = ratio((self.weight * self.mean).sum(axis=0, keepdims=True), weight)
        scatter = self.scatter + self.weight * (self.mean - mean) ** 2
        return Moments(weight, mean, scatter.sum(axis=0, keepdims=True))


def _of_dense(rows: Array, weights: Array) -> tuple[Array | float, Array, Array]:
    if (weights == 1).all() and not np.isnan(mean := rows.mean(axis=0)).any():
        distance = rows - mean
        return len(rows), mean, np.einsum("ij,ij->j", distance, distance)
    missing = np.isnan(rows)
    if missing.any():
        weight, rows = weights @ ~missing, np.where(missing, 0, rows)
    else:
        weight = np.full(rows.shape[1], weights.sum())
    mean = ratio(weights @ rows, weight)
    distance = rows - mean
    distance[missing] = 0
    distance *= distance
    return weight, mean, weights @ distance


def _of_sparse(rows: Sparse, groups: Array, weights: Array, n_groups: int) -> Moments:
    def sums(per_cell: Array) -> Array:
        return rows.holding(per_cell.astype(float)).group_sums(groups, weights, n_groups)

    known = ~np.isnan(rows.data)
    total = np.bincount(groups, weights, n_groups)[:, None]
    zeros = remainder(total + np.zeros(rows.shape[1]), sums(np.ones(len(known))), "a count of zeros")
    weight = zeros + sums(known)
    mean = ratio(sums(np.where(known, rows.data, 0)), weight)
    distance = np.where(known, rows.data - mean[rows.spread(groups), rows.indices], 0)
    return Moments(weight, mean, sums(distance**2) + zeros * mean**2)
