"""What each lesson adds to `Counts.tally`, and the figures for the whole model that follow from the sums."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.core import Counts, Label

# Each is a pair of entries, ham's and spam's. Stored lessons have this layout, so it may only grow.
# Entries 4 and 5 are unused. They keep their places because stored lessons have them.
_FEATURES, _WEIGHT, _DOUBT, _RENEWED, _SIZE = 0, 2, 6, 8, 10
_DOUBT_UNIT = 1024

TYPICAL_FEATURES = 500
"""What an ordinary message has. It stands in for a class's mean until there are lessons."""
_PRIOR_WEIGHT = 20 * TYPICAL_FEATURES


def tally_of(label: Label, features: int, weight: int, doubt: float, version: int) -> NDArray[np.int32]:
    """`doubt` is the probability that the evidence gave the other label. `version` is the tokeniser's."""
    tally = np.zeros(_SIZE, np.int32)
    tally[_FEATURES + label] = features
    tally[_WEIGHT + label] = features * weight
    tally[_DOUBT + label] = round(doubt * _DOUBT_UNIT)
    tally[_RENEWED + label] = version > 1
    return tally


class Totals(NamedTuple):
    """Each pair is ham's and spam's. Priors keep every figure usable when there are no lessons."""

    lessons: tuple[int, int]
    mean_features: tuple[float, float]
    weight: tuple[int, int]
    """Summed over all features."""
    missed: float
    """The share of taught spam that the model took for ham."""
    renewed: float
    """The share of lessons that are newer than tokeniser 1, in the class where it is lower."""

    @classmethod
    def of(cls, counts: Counts) -> "Totals":
        sums = [each if each > 0 else 0 for each in counts.tally[:_SIZE].tolist()]
        ham, spam = counts.lessons
        return cls(
            counts.lessons,
            (
                (sums[_FEATURES] + TYPICAL_FEATURES) / (ham + 1),
                (sums[_FEATURES + 1] + TYPICAL_FEATURES) / (spam + 1),
            ),
            (sums[_WEIGHT] + _PRIOR_WEIGHT, sums[_WEIGHT + 1] + _PRIOR_WEIGHT),
            (sums[_DOUBT + Label.SPAM] / _DOUBT_UNIT + 1) / (spam + 1),
            min(sums[_RENEWED] / ham if ham else 1.0, sums[_RENEWED + 1] / spam if spam else 1.0, 1.0),
        )

    @property
    def balanced_lessons(self) -> float:
        """The harmonic mean of the classes' lessons: the smaller class limits what the model knows."""
        ham, spam = self.lessons
        return 2 * ham * spam / (ham + spam) if ham and spam else 0.0
