"""What each lesson adds to `Counts.tally`, and the figures for the whole model that follow from the sums."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from spamd.core import Counts, Label

# Each is a pair of entries, ham's and spam's. Stored lessons have this layout, so it may only grow.
# Entries 4 to 7 are unused. They keep their places because stored lessons have them.
_FEATURES, _WEIGHT, _RENEWED, _BLIND, _SIZE = 0, 2, 8, 10, 12
_UNCONFIRMED = _SIZE
"""One more entry, which only the lessons that it counts have."""

TYPICAL_FEATURES = 500
"""What an ordinary message has. It stands in for a class's mean until there are lessons."""
_PRIOR_WEIGHT = 20 * TYPICAL_FEATURES


def tally_of(label: Label, features: int, weight: int, blind: float, version: int) -> NDArray[np.int32]:
    """`blind` is as `weighing.blindness` gives it. `version` is the tokeniser's."""
    tally = np.zeros(_SIZE, np.int32)
    tally[_FEATURES + label] = features
    tally[_WEIGHT + label] = features * weight
    tally[_BLIND + label] = round(features * weight * blind)
    tally[_RENEWED + label] = version > 1
    return tally


def as_unconfirmed(tally: NDArray[np.int32]) -> NDArray[np.int32]:
    """For the spam lesson of a user who is not trusted."""
    return np.append(tally, np.int32(1))


def has_unconfirmed(counts: Counts) -> bool:
    return bool(counts.tally.item(_UNCONFIRMED) > 0)


class Totals(NamedTuple):
    """Each pair is ham's and spam's. Priors keep every figure usable when there are no lessons."""

    lessons: tuple[int, int]
    mean_features: tuple[float, float]
    weight: tuple[int, int]
    """Summed over all features."""
    blind: tuple[float, float]
    """The share of that weight which was given while there was too little to compare a lesson with."""
    scarcity: float
    """How far spam lessons outnumber ham lessons, as a logarithm from 0 to 1."""
    renewed: float
    """The share of lessons that are newer than tokeniser 1, in the class where it is lower."""

    @classmethod
    def of(cls, counts: Counts) -> "Totals":
        sums = [each if each > 0 else 0 for each in counts.tally[:_SIZE].tolist()]
        ham, spam = counts.lessons
        weight = sums[_WEIGHT] + _PRIOR_WEIGHT, sums[_WEIGHT + 1] + _PRIOR_WEIGHT
        return cls(
            counts.lessons,
            (
                (sums[_FEATURES] + TYPICAL_FEATURES) / (ham + 1),
                (sums[_FEATURES + 1] + TYPICAL_FEATURES) / (spam + 1),
            ),
            weight,
            (min(sums[_BLIND] / weight[0], 1.0), min(sums[_BLIND + 1] / weight[1], 1.0)),
            min(1.0, max(0.0, math.log((spam + 1) / (ham + 1)))),
            min(sums[_RENEWED] / ham if ham else 1.0, sums[_RENEWED + 1] / spam if spam else 1.0, 1.0),
        )

    @property
    def balanced_lessons(self) -> float:
        """The harmonic mean of the classes' lessons: the smaller class limits what the model knows."""
        ham, spam = self.lessons
        return 2 * ham * spam / (ham + spam) if ham and spam else 0.0
