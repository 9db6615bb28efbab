"""The evidence for spam in each feature of a message, under the two Naive Bayes models.

Each class is smoothed in proportion to its size, so a feature that no lesson has says nothing.
"""

import numpy as np
from numpy.typing import NDArray

from spamd.bayes.likelihood import bernoulli_present, m_estimate, multinomial_term
from spamd.core import SLOTS
from spamd.model.scoring.tally import Totals
from spamd.model.scoring.tuning import Tuning

Floats = NDArray[np.float64]


def bernoulli(seen: Floats, totals: Totals, tuning: Tuning) -> Floats:
    """The log-likelihood ratios from `seen`: the ham lessons and the spam lessons that have each feature."""
    ham, spam = totals.lessons
    trials = np.array([[ham + 1.0], [spam + 1.0]])
    least_rate = tuning.pseudo_lessons / (ham + spam + 2 * tuning.prior_lessons)
    # A store that is being changed may briefly count a feature in more lessons than it has.
    terms = bernoulli_present(m_estimate(np.minimum(seen, trials), trials, 0.5, 2 * least_rate * trials))
    ratio: Floats = terms[1] - terms[0]
    return ratio


def multinomial(weights: Floats, totals: Totals, tuning: Tuning) -> Floats:
    """The log-likelihood ratios from the summed weight of those lessons."""
    total = np.array(totals.weight, np.float64)[:, None]
    strength = total * (2 * tuning.pseudo_weight * SLOTS / sum(totals.weight))
    terms = multinomial_term(m_estimate(weights, total, 1 / SLOTS, strength))
    ratio: Floats = terms[1] - terms[0]
    return ratio


def relevance(seen: Floats, totals: Totals, tuning: Tuning) -> Floats:
    """How much each feature counts: 1, or less the more often both classes have it."""
    ham, spam = totals.lessons
    shared = np.minimum(seen[0] / (ham + tuning.prior_lessons), seen[1] / (spam + tuning.prior_lessons))
    counted: Floats = 1 / (1 + tuning.common_discount * shared)
    return counted


def one_sided(seen: Floats, totals: Totals, tuning: Tuning) -> NDArray[np.bool_]:
    """Which features one class has far more often than the other, both in number and as a rate."""
    ham, spam = totals.lessons
    ham_needs = tuning.one_sided * max(1.0, (ham + 1) / (spam + 1))
    spam_needs = tuning.one_sided * max(1.0, (spam + 1) / (ham + 1))
    found: NDArray[np.bool_] = (seen[0] > ham_needs * seen[1]) | (seen[1] > spam_needs * seen[0])
    return found
