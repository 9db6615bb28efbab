"""How much a lesson weighs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamd.core import MAX_WEIGHT
from spamd.model.scoring.tally import TYPICAL_FEATURES
from spamd.model.scoring.tuning import Tuning

_FULL_WEIGHT = 100
"""The unit of stored weights: that of a typical message which the model was unsure of."""


@dataclass(frozen=True, slots=True, eq=False)
class Contribution:
    """What a lesson adds to the shared model. Lesson describes `weight` and `tally`."""

    weight: int
    tally: NDArray[np.int32]
    doubt: float
    """The probability that the model gave the other label."""


def blindness(lessons: tuple[int, int], tuning: Tuning) -> float:
    """From 1 while a class has no lessons toward 0, as the model's margins come to mean something."""
    return tuning.first_lessons / (min(lessons) + tuning.first_lessons)


def weight_of(margin: float, features: int, blind: float, tuning: Tuning) -> int:
    """`margin` is the log-odds that the model gave the label. The weight is highest near 0."""
    surprise = probability(tuning.half_margin - margin)
    belief = tuning.least_belief + (1 - tuning.least_belief) * probability(margin + tuning.wrong_margin)
    share = (1 - blind) * surprise * belief + blind * tuning.blind_weight
    # Every feature gets the lesson's weight, so a long message spreads it more thinly.
    return max(1, min(MAX_WEIGHT, round(_FULL_WEIGHT * share * TYPICAL_FEATURES / max(features, 1))))


def probability(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
