"""Measures of ranking and of calibration. `ham` and `spam` are the scores that each class got."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamd.bayes import Calibrator
from spamd.bayes.logistic import calibrated, sigmoid
from spamd.cli.evaluation.replay import Trial
from spamd.config.schema import INTERCEPTS, SLOPES, ModelSettings

Scores = NDArray[np.float64]
BINS = 10
_RESAMPLES = 1000
_LEAST_OF_EACH = 100
_WORTH_A_CHANGE = 0.85


def roc_complement(ham: Scores, spam: Scores) -> float:
    """1 − ROCA: the chance that a random ham outranks a random spam, ties counting half."""
    ham = np.sort(ham)
    at_or_below = np.searchsorted(ham, spam, "left") + np.searchsorted(ham, spam, "right")
    return float(np.mean(2 * len(ham) - at_or_below) / (2 * len(ham)))


def roc_complement_interval(ham: Scores, spam: Scores) -> tuple[float, float]:
    """The central 95% of a bootstrap that resamples each class. It is the same on every run."""
    chance = np.random.default_rng(0)
    ham = np.sort(ham)
    left, right = np.searchsorted(ham, spam, "left"), np.searchsorted(ham, spam, "right")
    estimates = np.empty(_RESAMPLES)
    for resample in range(_RESAMPLES):
        copies = np.bincount(chance.integers(len(ham), size=len(ham)) + 1, minlength=len(ham) + 1)
        below = np.cumsum(copies)
        drawn = chance.integers(len(spam), size=len(spam))
        estimates[resample] = np.mean(2 * len(ham) - below[left[drawn]] - below[right[drawn]])
    low, high = np.percentile(estimates / (2 * len(ham)), [2.5, 97.5])
    return float(low), float(high)


def spam_missed(ham: Scores, spam: Scores, ham_lost: float) -> float:
    """The share of spam that passes the lowest threshold which loses at most that share of ham."""
    may_lose = min(int(ham_lost * len(ham) + 1e-9), len(ham) - 1)
    return float(np.mean(spam <= np.sort(ham)[-1 - may_lose]))


def trade_off(ham: Scores, spam: Scores) -> tuple[Scores, Scores]:
    """The ROC curve, as shares of ham lost and of spam missed, from the strictest threshold down."""
    thresholds = np.unique(np.concatenate([ham, spam, [np.inf]]))[::-1]
    lost = 1 - np.searchsorted(np.sort(ham), thresholds) / len(ham)
    return lost, np.searchsorted(np.sort(spam), thresholds) / len(spam)


def log_loss(ham: Scores, spam: Scores) -> float:
    """The mean of −ln p(true label), from log-odds."""
    return float(np.mean(np.logaddexp(0, np.concatenate([ham, -spam]))))


@dataclass(frozen=True, slots=True)
class Bin:
    messages: int
    predicted: float
    observed: float


def reliability(ham: Scores, spam: Scores) -> list[Bin]:
    """Ten equal-width bins of probability, without the empty ones."""
    probabilities = sigmoid(np.concatenate([ham, spam]))
    is_spam = np.arange(len(probabilities)) >= len(ham)
    places = np.minimum(probabilities * BINS, BINS - 1).astype(int)
    members = (places == place for place in np.unique(places))
    return [
        Bin(int(its.sum()), float(probabilities[its].mean()), float(is_spam[its].mean())) for its in members
    ]


def calibration_error(ham: Scores, spam: Scores) -> float:
    gaps = (each.messages * abs(each.predicted - each.observed) for each in reliability(ham, spam))
    return sum(gaps) / (len(ham) + len(spam))


@dataclass(frozen=True, slots=True)
class Recalibration:
    """The last step of the daemon's score, `[model] slope` and `intercept`, fitted to a site's own mail."""

    slope: float
    intercept: float
    log_loss_saved_percent: float
    """On the later half of the mail, by a fit to the earlier half."""


def recalibrate(scored: Sequence[Trial], current: ModelSettings) -> Recalibration | None:
    """None unless a fit clearly helps on mail that it has not seen."""
    scores = np.array([trial.score for trial in scored])
    labels = np.array([trial.label for trial in scored], int)
    earlier, later = halves = slice(len(scored) // 2), slice(len(scored) // 2, None)
    if any(np.bincount(labels[half], minlength=2).min() < _LEAST_OF_EACH for half in halves):
        return None
    first = Calibrator().fit(scores[earlier], labels[earlier])
    corrected = calibrated(scores[later], first.coef_[0], first.intercept_)
    is_spam = labels[later] == 1
    fitted, given = (log_loss(each[~is_spam], each[is_spam]) for each in (corrected, scores[later]))
    if fitted >= _WORTH_A_CHANGE * given:
        return None
    whole = Calibrator().fit((scores - current.intercept) / current.slope, labels)
    slope, intercept = round(whole.coef_.item(), 2), round(whole.intercept_.item(), 2)
    if not (SLOPES[0] <= slope <= SLOPES[1] and INTERCEPTS[0] <= intercept <= INTERCEPTS[1]):
        return None
    return Recalibration(slope, intercept, 100 * float(1 - fitted / given))
