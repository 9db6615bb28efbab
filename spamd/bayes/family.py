"""What a Naive Bayes model needs from a family of distributions P(row | class)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from spamd.bayes.likelihood import Array, Values
from spamd.bayes.sparse import Matrix

ROUNDING = 1e-10
"""A sum that subtraction shrinks below this share of itself is zero."""


@dataclass(slots=True)
class Batch:
    """The labels of rows to learn or unlearn."""

    classes: Array
    """Each row's index in `classes_`."""
    weights: Array
    class_count: Array
    """The weight that each class will hold afterwards."""


class Family(ABC):
    """Sufficient statistics, and the smoothing that turns them into probabilities.

    A change returns a new object, so what was derived from the old one is never stale. It raises
    before it alters anything, and once it has returned the old object is spent.
    """

    @abstractmethod
    def read(self, X: Matrix) -> Any:
        """X, checked and in the form that the other methods take as `rows`."""

    @abstractmethod
    def plus(self, rows: Any, batch: Batch) -> Self: ...

    @abstractmethod
    def minus(self, rows: Any, batch: Batch) -> Self: ...

    @abstractmethod
    def merged(self, other: Self, ours: Array, theirs: Array) -> Self:
        """Both, pooled. `ours` and `theirs` are boolean masks of each one's classes among them all."""

    @abstractmethod
    def log_likelihood(self, rows: Any) -> Array:
        """log P(row | class), as (rows, classes)."""

    @abstractmethod
    def terms(self, rows: Any, row: int) -> Array:
        """Each feature's share of one row's log-likelihood, as (classes, features)."""

    @abstractmethod
    def surprise(self, rows: Any) -> tuple[Array, Array]:
        """The log-likelihood with nothing unfamiliar left out, and each row's number of observations."""

    @abstractmethod
    def sample(self, label: int, n: int, random: "np.random.Generator") -> Array: ...

    @abstractmethod
    def arrays(self) -> dict[str, Array]: ...

    @abstractmethod
    def restored(self, arrays: dict[str, Array], class_count: Array) -> Self:
        """This empty family, filled from what `arrays` returned."""

    def linear(self) -> tuple[Array, Array]:
        """The bias (classes) and weights (classes, inputs) of a log-likelihood that is linear in the row."""
        raise ValueError("this model's boundary is not linear")


def never_learned(reason: str) -> ValueError:
    return ValueError(f"cannot unlearn rows that were never learned: {reason}")


def remainder(held: Array, taken: Values, what: str) -> Array:
    """`held` less `taken`, exactly zero where they differ only by rounding."""
    left: Array = held - taken
    if (left < -100 * ROUNDING * held).any():
        raise never_learned(f"{what} would be negative")
    left[left <= ROUNDING * held] = 0
    return left


def require_within(part: Array, class_count: Array, what: str) -> None:
    """No feature (classes, features) can have been seen in more rows than its class has."""
    if (part.max(axis=1, initial=0) > class_count * (1 + 100 * ROUNDING)).any():
        raise never_learned(f"a class would have {what} in more rows than it has")


def widened(per_class: Array, mask: Array) -> Array:
    """`per_class` in the rows that `mask` marks, and zeros in the others."""
    result = np.zeros((len(mask), *per_class.shape[1:]))
    result[mask] = per_class
    return result
