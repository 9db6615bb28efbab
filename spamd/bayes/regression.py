"""Logistic regression, and the calibrator that is one on a classifier's log-odds."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from spamd.bayes import archive, inputs
from spamd.bayes.estimator import Classifier
from spamd.bayes.likelihood import Array
from spamd.bayes.logistic import calibrated, log_loss, minimise
from spamd.bayes.sparse import Matrix, Sparse, dense_row

MAX_FEATURES = 2000
"""Newton's method takes time cubic in the number of features."""
_FREE = 1e-10
"""The precision of a coefficient that is not penalised. Zero could make the Hessian singular."""
_CERTAIN = 1e12
"""The log-odds that stand in for infinite ones."""


class _OneAgainstRest(Classifier):
    """A logistic model for the second of two classes, or one for each of more."""

    coef_: Array
    intercept_: Array

    def _targets(self, y: Any, n_rows: int, sample_weight: Any) -> tuple[Array, Array, Array]:
        """The classes, each model's targets as (models, rows), and the rows' weights."""
        labels, weights = inputs.labels(y, n_rows), inputs.weights(sample_weight, n_rows)
        classes = inputs.classes(labels)
        if not weights.any():
            raise ValueError("every sample weight is zero")
        if len(classes) < 2:
            raise ValueError("y holds only one class, and at least two are needed")
        targets = inputs.positions(labels, classes) == np.arange(len(classes))[:, None]
        return classes, targets[1:] if len(classes) == 2 else targets, weights

    @staticmethod
    def _from_log_odds(log_odds: Array) -> Array:
        return -log_loss(np.hstack([-log_odds, log_odds]) if log_odds.shape[1] == 1 else log_odds, 1.0)

    def _arrays(self) -> dict[str, Array]:
        return {"coef": self.coef_, "intercept": self.intercept_}

    def _restore(self, arrays: dict[str, Array]) -> None:
        n_models = 1 if len(self.classes_) == 2 else len(self.classes_)
        self.coef_ = archive.member(arrays, "coef", n_models, self.n_features_in_, signed=True)
        self.intercept_ = archive.member(arrays, "intercept", n_models, signed=True)


@dataclass(kw_only=True, eq=False, repr=False)
class LogisticRegression(_OneAgainstRest):
    """Fits P(class | row) directly, with the penalty |w|² / 2C on all but the intercept."""

    _input_tags: ClassVar[dict[str, bool]] = {"sparse": True}
    C: float = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if not inputs.amount("C", self.C):
            raise ValueError("C must be above 0")
        matrix: Matrix = inputs.finite(inputs.matrix(X))
        inputs.require_bounded(matrix)
        n_rows, width = matrix.shape
        if width > MAX_FEATURES:
            raise ValueError(f"X has {width} features, and LogisticRegression takes up to {MAX_FEATURES}")
        classes, targets, weights = self._targets(y, n_rows, sample_weight)
        if isinstance(matrix, Sparse):
            matrix = np.array([dense_row(matrix, row) for row in range(n_rows)])
        # The intercept is free, so centring changes only how well the Hessian is conditioned.
        centre = matrix.mean(axis=0)
        rows = np.column_stack([matrix - centre, np.ones(n_rows)])
        precision = np.append(np.full(width, 1 / self.C), _FREE)
        fitted = np.array(
            [minimise(rows, target, weights, np.zeros(width + 1), precision) for target in targets]
        )
        self.coef_, self.intercept_ = fitted[:, :-1], fitted[:, -1] - fitted[:, :-1] @ centre
        self._describe(classes, width, inputs.feature_names(X))
        return self

    def _scores(self, X: Any) -> Array:
        return self._from_log_odds(inputs.finite(self._matrix(X)) @ self.coef_.T + self.intercept_)


class Calibrator(_OneAgainstRest):
    """Platt scaling: turns a classifier's overconfident scores into honest probabilities.

    X is the classifier's `predict_log_proba`, or for two classes each row's log-odds. Fit it on
    rows that the classifier did not learn.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        log_odds = _log_odds(X)
        classes, targets, weights = self._targets(y, len(log_odds), sample_weight)
        _require_columns(log_odds, len(classes))
        fitted = np.array([_platt(*model, weights) for model in zip(log_odds.T, targets, strict=True)])
        self.coef_, self.intercept_ = fitted[:, :1], fitted[:, 1]
        self._describe(classes, 1, None)
        return self

    def _scores(self, X: Any) -> Array:
        self._require_fitted()
        log_odds = _log_odds(X)
        _require_columns(log_odds, len(self.classes_))
        log_odds = log_odds.clip(-_CERTAIN, _CERTAIN)
        return self._from_log_odds(calibrated(log_odds, self.coef_[:, 0], self.intercept_))


def _platt(log_odds: Array, target: Array, weights: Array) -> Array:
    finite = np.isfinite(log_odds)
    reach = np.abs(log_odds[finite]).max(initial=1.0)
    rows = np.column_stack([log_odds.clip(-reach, reach) / reach, np.ones(len(target))])
    # Laplace's estimate in place of 0 and 1 keeps the slope finite when the scores separate the classes.
    softened = np.where(target, 1 - 1 / (weights @ target + 2), 1 / (weights @ ~target + 2))
    result: Array = minimise(rows, softened, weights, np.zeros(2), _FREE) / [reach, 1]
    return result


def _log_odds(X: Any) -> Array:
    """A column for each one-against-rest model."""
    try:
        scores = np.array(X, dtype=float)
    except (TypeError, ValueError):
        raise ValueError("X must be an array of log-odds or of log probabilities") from None
    scores = scores[:, None] if scores.ndim == 1 else scores
    inputs.refuse(inputs.matrix(scores), np.isnan(scores), "A score cannot be NaN")
    if scores.shape[1] == 1:
        return scores
    if not np.isfinite(scores.max(axis=1)).all():
        raise ValueError("a row of X has no finite log probability")
    rest = [
        np.logaddexp.reduce(np.delete(scores, column, axis=1), axis=1) for column in range(scores.shape[1])
    ]
    result: Array = scores - np.column_stack(rest)
    return result[:, 1:] if scores.shape[1] == 2 else result


def _require_columns(log_odds: Array, n_classes: int) -> None:
    given = max(2, log_odds.shape[1])
    if given != n_classes:
        raise ValueError(f"X holds scores for {given} classes, but there are {n_classes}")
