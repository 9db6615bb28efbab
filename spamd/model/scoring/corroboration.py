"""Whether lessons are about one wave of mail, and the weight that settles its next copy.

A lesson that flatly contradicts the model is light, as its label may be a slip. Three alike are no slip.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from spamd.core import MAX_WEIGHT, SLOTS, Counts, Features, Label, Lesson
from spamd.model.features import groups
from spamd.model.scoring.likeness import rarity_of
from spamd.model.scoring.tally import tally_of

_SAME_TEXT = 0.6
"""Another copy has at least this share of a message's text, where rare words count the most."""
_SAME_LENGTH = 1.5
"""Neither copy is longer than the other by more than this factor, so a wave cannot carry other text in."""
_SETTLED = 7.0
"""The log-odds that the taught copy should reach. The next one differs a little, and scores less."""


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


def settling(lesson: Lesson, counts: Counts, score: Callable[[Counts], float]) -> Lesson:
    """The lesson, made heavier until the message is settled or it can weigh no more."""
    sign = 1 if lesson.label is Label.SPAM else -1
    while lesson.weight < MAX_WEIGHT and sign * score(with_lesson(counts, lesson)) < _SETTLED:
        weight = min(MAX_WEIGHT, lesson.weight * 3 // 2 + 1)
        old, new = (
            tally_of(lesson.label, len(lesson.slots), each, 0.0, 0) for each in (lesson.weight, weight)
        )
        lesson = replace(lesson, weight=weight, tally=lesson.tally + new - old)
    return lesson


def with_lesson(counts: Counts, lesson: Lesson) -> Counts:
    """The counts of the lesson's own slots, once it is shared."""
    cells = counts.cells.copy()
    cells[:, lesson.label :: 2] += np.array([1, lesson.weight], np.uint32)
    tally = counts.tally.copy()
    tally[: len(lesson.tally)] += lesson.tally
    ham, spam = counts.lessons
    return Counts(cells, (ham + 1 - lesson.label, spam + lesson.label), tally)
