"""Logistic loss and its Newton step, for fitting in batch or from running sums.

Nothing here checks its arguments. `rows` is (n, d), `targets` holds n values from 0 to 1, and
`precision` is how firmly each coefficient is held to `prior`: one number, or one per coefficient.
"""

import numpy as np

from spamd.bayes.likelihood import Array, Values

_MAX_STEPS = 100
_TOLERANCE = 1e-12


def sigmoid(log_odds: Values) -> Array:
    """The probability with these log-odds. It neither overflows nor rounds a tiny one to zero."""
    result: Array = np.exp(-np.logaddexp(0.0, -log_odds))
    return result


def log_loss(log_odds: Array, targets: Values) -> Array:
    """Each row's negative log-likelihood."""
    result: Array = np.logaddexp(0.0, log_odds) - targets * log_odds
    return result


def loss_terms(rows: Array, targets: Values, weights: Values, coefficients: Array) -> tuple[Array, Array]:
    """The gradient (d) and Hessian (d, d) of the weighted loss at `coefficients`.

    Both are sums over the rows, so terms taken at the same coefficients may be added and subtracted.
    """
    p = sigmoid(rows @ coefficients)
    return (weights * (p - targets)) @ rows, (rows.T * (weights * p * (1 - p))) @ rows


def newton_step(
    gradient: Array, hessian: Array, prior: Array, precision: Values, at: Array | None = None
) -> Array:
    """The coefficients that minimise the loss's quadratic model plus ½·precision·(w − prior)².

    `gradient` and `hessian` were taken at the coefficients `at`, by default `prior`.
    """
    at = prior if at is None else at
    curvature = hessian + precision * np.eye(len(prior))
    slope = gradient + precision * (at - prior)
    try:
        result: Array = at - np.linalg.solve(curvature, slope)
    except np.linalg.LinAlgError:
        # Beside huge features that repeat each other, the penalty is lost in rounding.
        result = at - np.linalg.lstsq(curvature, slope)[0]
    return result


def minimise(rows: Array, targets: Values, weights: Values, prior: Array, precision: Values) -> Array:
    """The coefficients that minimise the weighted loss plus ½·precision·(w − prior)²."""

    def cost(w: Array) -> float:
        return float(np.sum(weights * log_loss(rows @ w, targets)) + np.sum(precision * (w - prior) ** 2) / 2)

    best, lowest = prior, cost(prior)
    for _ in range(_MAX_STEPS):
        step = newton_step(*loss_terms(rows, targets, weights, best), prior, precision, best) - best
        # Far from the minimum a whole step can overshoot it.
        while (reached := cost(best + step)) > lowest and np.abs(step).max() > _TOLERANCE:
            step /= 2
        best, gain, lowest = best + step, lowest - reached, reached
        if gain <= _TOLERANCE * lowest:
            break
    return best
