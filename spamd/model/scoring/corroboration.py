"""Whether lessons are about one wave of mail, and the weight that settles its next copy.

A lesson that flatly contradicts the model is light, as its label may be a slip. Three alike are no slip.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from spamd.core import MAX_WEIGHT, SLOTS, Counts, Features, Label, Lesson
from spamd.model.features import groups
from spamd.model.scoring.assessment import Assessment
from spamd.model.scoring.likeness import rarity_of
from spamd.model.scoring.tally import Totals, tally_of

_SAME_TEXT = 0.6
"""Another copy has at least this share of a message's text, where rare words count the most."""
_SAME_LENGTH = 1.5
"""Neither copy is longer than the other by more than this factor, so a wave cannot carry other text in."""
_SETTLED = 7.0
"""The log-odds that the taught copy should reach. The next one differs a little, and scores less."""
_HEAVIEST = 4_095
"""On a large store, three lessons of MAX_WEIGHT do not outweigh firm ham."""
_MOST_SHARE = 0.01
"""Of all the weight in its class. A heavier lesson would drown what the others say."""
_SPARE_WEIGHT = 30_000_000
"""A cell has this much room beside that for the most lessons that a store may hold, at MAX_WEIGHT each."""


def same_wave(features: Features, counts: Counts, lessons: Iterable[Lesson]) -> list[Lesson]:
    """Those of the lessons that were taught on a copy of this message."""
    weights, size = np.zeros(SLOTS, np.uint8), len(features.slots)
    weights[features.slots] = text = (16 * rarity_of(counts) + 1) * (features.groups >= groups.SUBJECT)
    return [
        each
        for each in lessons
        if size / _SAME_LENGTH <= len(each.slots) <= size * _SAME_LENGTH
        and weights.take(each.slots).sum() > _SAME_TEXT * text.sum()
    ]


def settling(wave: Sequence[Lesson], copies: Sequence[Assessment]) -> Sequence[Lesson]:
    """The lessons, made heavier together until the copies that they were taught on are settled.

    The median copy decides, so one user cannot make them heavier by adding text to their own.
    """
    sign = 1 if wave[0].label is Label.SPAM else -1
    weight, heaviest = 1, min(_heaviest(each.counts, wave[0].label) for each in copies)
    # No weight lifts the doubt about mail that was taught both ways, so that is left out.
    while (
        weight < heaviest and sign * median(once_shared(wave, e).shared.log_odds for e in copies) < _SETTLED
    ):
        weight = min(heaviest, weight * 3 // 2 + 1)
        wave = [_with_weight(each, max(each.weight, weight)) for each in wave]
    return wave


def _heaviest(counts: Counts, label: Label) -> int:
    """What a lesson on this message may weigh. It is more than usual only on a large store."""
    if counts.cells.max(initial=0) >= _SPARE_WEIGHT:
        return MAX_WEIGHT
    fair = int(_MOST_SHARE * Totals.of(counts).weight[label] / max(len(counts.cells), 1))
    return max(MAX_WEIGHT, min(fair, _HEAVIEST))


def _with_weight(lesson: Lesson, weight: int) -> Lesson:
    old, new = (tally_of(lesson.label, len(lesson.slots), each, 0.0, 0) for each in (lesson.weight, weight))
    return replace(lesson, weight=weight, tally=lesson.tally + new - old)


def once_shared(lessons: Iterable[Lesson], before: Assessment) -> Assessment:
    """What the shared model will say of a message when it has these lessons too."""
    features, counts = before.features, before.counts
    cells, taught, tally = counts.cells.copy(), list(counts.lessons), counts.tally.copy()
    for each in lessons:
        in_both = np.isin(features.slots, each.slots, assume_unique=True)
        cells[in_both, each.label :: 2] += np.array([1, each.weight], np.uint32)
        tally[: len(each.tally)] += each.tally
        taught[each.label] += 1
    return before.model.assess(features, Counts(cells, (taught[0], taught[1]), tally))
