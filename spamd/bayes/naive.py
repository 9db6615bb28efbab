"""What every Naive Bayes model does, whatever the family of its features."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Set
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np

from spamd.bayes import archive, inputs
from spamd.bayes.estimator import Classifier, not_fitted
from spamd.bayes.family import Batch, Family, remainder, widened
from spamd.bayes.likelihood import Array
from spamd.bayes.sparse import Matrix

F = TypeVar("F", bound=Family)
_LEAST_ALPHA = 1e-10
_REMOTE = -1e11
"""Below this, a term that every class shares would round away the evidence of the other features."""


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why `label` beat the runner-up: `prior`, the `weights` and `remainder` add up to `log_odds`."""

    label: Any
    runner_up: Any
    log_odds: float
    prior: float
    weights: dict[Any, float]
    """By feature name or index, strongest first. A positive weight favours `label`."""
    remainder: float


class NaiveBayes(Classifier, Generic[F]):
    class_count_: Array
    _family: F
    _log_prior: Array

    @abstractmethod
    def _empty(self, n_classes: int, n_features: int) -> F:
        """A family with the current parameters that has learned nothing."""

    @abstractmethod
    def _tuned(self, family: F) -> F:
        """The same statistics under the current parameters."""

    @abstractmethod
    def _fixed_prior(self, n_classes: int) -> Array | None:
        """The prior that the parameters set, or None if it is learned."""

    def _start(self, X: Any, matrix: Matrix, n_classes: int) -> F:
        return self._empty(n_classes, matrix.shape[1])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forgets everything, then learns these rows."""
        return self._learn_first(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learns these rows too. The first call must list every class in `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
            return self._learn_first(X, y, _listed(classes), sample_weight)
        if classes is not None and _as_set(classes) != set(self.classes_.tolist()):
            raise ValueError(f"classes={classes!r} differs from the first call's {self.classes_.tolist()}")
        return self._change(X, y, sample_weight, undo=False)

    def unlearn(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Takes back rows that were learned with these labels and weights."""
        return self._change(X, y, sample_weight, undo=True)

    def _learn_first(self, X: Any, y: Any, classes: Array | None, sample_weight: Any) -> Self:
        matrix = inputs.matrix(X)
        labels = inputs.labels(y, len(matrix))
        weights = inputs.weights(sample_weight, len(matrix))
        if classes is None:
            classes = inputs.classes(labels)
            if not weights.any():
                raise ValueError("every sample weight is zero")
        places = inputs.positions(labels, classes)
        batch = Batch(places, weights, np.bincount(places, weights, len(classes)))
        prior = self._fixed_prior(len(classes))
        family = self._start(X, matrix, len(classes))
        self._adopt(family.plus(family.read(matrix), batch), batch.class_count, prior)
        self._describe(classes, matrix.shape[1], inputs.feature_names(X))
        return self

    def _change(self, X: Any, y: Any, sample_weight: Any, *, undo: bool) -> Self:
        matrix = self._matrix(X)
        places = inputs.positions(inputs.labels(y, len(matrix)), self.classes_)
        weights = inputs.weights(sample_weight, len(matrix))
        change = np.bincount(places, weights, len(self.classes_))
        prior = self._fixed_prior(len(self.classes_))
        family = self._tuned(self._family)
        rows = family.read(matrix)
        if undo:
            batch = Batch(places, weights, remainder(self.class_count_, change, "a class's count"))
            family = family.minus(rows, batch)
        else:
            batch = Batch(places, weights, self.class_count_ + change)
            family = family.plus(rows, batch)
        self._adopt(family, batch.class_count, prior)
        return self

    def _adopt(self, family: F, class_count: Array, prior: Array | None) -> None:
        total = class_count.sum()
        with np.errstate(divide="ignore"):
            self._log_prior = np.log(class_count / (total or 1) if prior is None else prior)
        self._family, self.class_count_, self._is_empty = family, class_count, not total
        self._in_force = self.get_params()

    def merge(self, other: Self) -> Self:
        """A new model, with this one's parameters, that knows what both know. Their classes may differ."""
        if type(other) is not type(self):
            raise ValueError(f"cannot merge a {type(self).__name__} with a {type(other).__name__}")
        self._require_fitted()
        other._require_fitted()
        if other.n_features_in_ != self.n_features_in_:
            raise ValueError(f"cannot merge {self.n_features_in_} features with {other.n_features_in_}")
        if hasattr(other, "feature_names_in_"):
            self._require_names(other.feature_names_in_.tolist())
        inputs.classes(np.concatenate([self.classes_, other.classes_], dtype=object))
        classes = np.union1d(self.classes_, other.classes_)
        ours, theirs = np.isin(classes, self.classes_), np.isin(classes, other.classes_)
        merged = copy.copy(self)
        merged._adopt(
            self._tuned(self._family).merged(other._family, ours, theirs),
            widened(self.class_count_, ours) + widened(other.class_count_, theirs),
            self._fixed_prior(len(classes)),
        )
        merged.classes_ = classes
        return merged

    @property
    def class_log_prior_(self) -> Array:
        self._require_fitted()
        return self._log_prior

    @property
    def class_prior_(self) -> Array:
        return np.exp(self.class_log_prior_)

    @property
    def _fitted(self) -> F:
        self._require_fitted()
        return self._family

    @property
    def _informed(self) -> F:
        family = self._fitted
        if self._is_empty:
            raise not_fitted(f"this {type(self).__name__} holds no rows: all were unlearned or weighed 0")
        return family

    def _rows(self, X: Any) -> Any:
        return self._informed.read(self._matrix(X))

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(row, class) for each row and class."""
        rows = self._rows(X)
        return self._family.log_likelihood(rows) + self._log_prior

    def _scores(self, X: Any) -> Array:
        joint = self.predict_joint_log_proba(X)
        if joint.min() > _REMOTE:
            return joint
        top = joint.max(axis=1)
        if not top.min() > -np.inf:
            raise ValueError(
                f"row {top.argmin()} of X is impossible under every class: "
                "it needs smoothing (alpha above 0), or holds a value too large to score"
            )
        if top.min() <= _REMOTE:
            rows = self._rows(X)
            for row in np.flatnonzero(top <= _REMOTE).tolist():
                terms = self._family.terms(rows, row)
                joint[row] = (terms - terms.max(axis=0)).sum(axis=1) + self._log_prior
        return joint

    def explain(self, X: Any, top: int | None = None) -> list[Explanation]:
        """For each row, the `top` features (by default all) that bear on its two most probable classes."""
        joint, rows = self._scores(X), self._rows(X)
        limit = None if top is None else inputs.whole("top", top)
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        classes = self.classes_.tolist()
        explanations = []
        for row, ranking in enumerate(np.argsort(-joint, axis=1, kind="stable")):
            best, second = ranking[0], ranking[:2][-1]
            terms = self._family.terms(rows, row)
            weights = terms[best] - terms[second]
            order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
            shown = order[:limit]
            explanations.append(
                Explanation(
                    label=classes[best],
                    runner_up=classes[second],
                    log_odds=float(joint[row, best] - joint[row, second]),
                    prior=float(self._log_prior[best] - self._log_prior[second]),
                    weights=dict(zip(names[shown].tolist(), weights[shown].tolist(), strict=True)),
                    remainder=float(weights[order[len(shown) :]].sum()),
                )
            )
        return explanations

    def novelty(self, X: Any) -> Array:
        """−log P(row) for each observation in the row: high where no class explains it."""
        rows = self._rows(X)
        log_likelihood, observations = self._family.surprise(rows)
        evidence = np.logaddexp.reduce(log_likelihood + self._log_prior, axis=1)
        result: Array = -evidence / np.where(observations > 0, observations, np.inf)
        return result

    def sample(self, label: Any, n: int = 1, random_state: Any = None) -> Array:
        """`n` rows drawn from a class. `random_state` is a seed or a numpy Generator."""
        family = self._informed
        return family.sample(self._place(label), inputs.whole("n", n), np.random.default_rng(random_state))

    def _place(self, label: Any) -> int:
        return int(inputs.positions(np.array([label], dtype=object), self.classes_)[0])

    def linear_weights(self) -> tuple[float, Array]:
        """w₀ and w such that P(classes_[1] | x) = sigmoid(w₀ + w·x)."""
        bias, weights = self._informed.linear()
        if len(bias) != 2:
            raise ValueError(f"linear weights need two classes, and this model has {len(bias)}")
        bias = bias + self._log_prior
        if not (np.isfinite(bias).all() and np.isfinite(weights).all()):
            raise ValueError("a probability of 0 makes a weight infinite: use alpha and priors above 0")
        return float(bias[1] - bias[0]), weights[1] - weights[0]

    def _contents(self) -> tuple[dict[str, Any], dict[str, Array]]:
        header, arrays = super()._contents()
        # A parameter set since the last fit has no effect yet, and must have none after loading.
        return header | {"parameters": self._in_force}, arrays

    def _arrays(self) -> dict[str, Array]:
        return {"class_count": self.class_count_} | self._family.arrays()

    def _restore(self, arrays: dict[str, Array]) -> None:
        n_classes = len(self.classes_)
        class_count = archive.member(arrays, "class_count", n_classes)
        family = self._empty(n_classes, self.n_features_in_).restored(arrays, class_count)
        self._adopt(family, class_count, self._fixed_prior(n_classes))


@dataclass(kw_only=True, eq=False, repr=False)
class DiscreteNB(NaiveBayes[F]):
    """The parameters that the counting models share."""

    _poor_score = True
    alpha: Any = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None

    def _alpha(self, n_features: int) -> Any:
        alpha: Any
        if isinstance(self.alpha, int | float | str) or np.ndim(self.alpha) == 0:
            alpha = inputs.amount("alpha", self.alpha)
        else:
            alpha = inputs.amounts("alpha", self.alpha, n_features, "feature")
        if inputs.switch("force_alpha", self.force_alpha) or np.min(alpha) >= _LEAST_ALPHA:
            return alpha
        warnings.warn(f"alpha too small: using {_LEAST_ALPHA}, since force_alpha is False", stacklevel=2)
        return np.maximum(alpha, _LEAST_ALPHA)

    def _fixed_prior(self, n_classes: int) -> Array | None:
        learned = inputs.switch("fit_prior", self.fit_prior)
        if self.class_prior is not None:
            return given_prior("class_prior", self.class_prior, n_classes)
        return None if learned else np.full(n_classes, 1 / n_classes)


def given_prior(name: str, value: Any, n_classes: int) -> Array:
    prior = inputs.amounts(name, value, n_classes, "class")
    if prior.ndim == 0 or not prior.any():
        raise ValueError(f"{name} must hold a probability for each of the {n_classes} classes, not {value!r}")
    return prior


def _listed(classes: Any) -> Array:
    listed = inputs.label_array(list(classes) if isinstance(classes, Set) else classes)
    if listed.ndim != 1 or not listed.size:
        raise ValueError(f"classes must be a list of labels, not {classes!r}")
    return inputs.classes(listed)


def _as_set(classes: Any) -> set[Any]:
    return set(classes if isinstance(classes, list) else _listed(classes).tolist())
