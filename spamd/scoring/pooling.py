"""Turns the evidence of a message's groups into one mean per feature.

Naive Bayes adds evidence up as if words were independent, so its odds grow with length and mean
nothing. A mean does not. But a mean can be drowned in innocent text, so the message is also read as
if its body were only its spammiest stretch.
"""

from operator import mul
from typing import NamedTuple

from spamd.features.groups import BODY
from spamd.scoring.tuning import Tuning

_STRETCH_FLOOR = 5.0
"""A passage lengthens the stretch only if its mean evidence is above this."""

_LEAST_PADDING = 190.0
"""Leaving out this many features costs one more unit of margin; leaving out a few costs far more."""


class Pooled(NamedTuple):
    mean: float
    passages: range
    body_say: float
    size: float


class Pool:
    """For one message, given the summed relevance of each group's features."""

    def __init__(self, sizes: list[float], tuning: Tuning) -> None:
        self._sizes, self._tuning = sizes, tuning
        self._says = [self._say(group, sizes[group]) for group in range(BODY)]
        self._head_size: float = sum(map(mul, self._says, sizes)) + tuning.least_evidence

    def pool(self, sums: list[float]) -> Pooled:
        head = sum(map(mul, self._says, sums))
        whole = self._mean(head, sums, BODY, len(sums), 0.0)
        start, stop = self._spammiest_stretch(sums)
        left_out = sum(self._sizes[BODY:start]) + sum(self._sizes[stop:])
        margin = self._tuning.padding_margin + _LEAST_PADDING / (left_out + 1)
        trimmed = self._mean(head, sums, start, stop, margin)
        return trimmed if trimmed.mean > whole.mean else whole

    def factors(self, pooled: Pooled) -> list[float]:
        """What one unit of evidence in each group adds to the mean."""
        body = [pooled.body_say * (group in pooled.passages) for group in range(BODY, len(self._sizes))]
        return [say / pooled.size for say in self._says + body]

    def _mean(self, head: float, sums: list[float], start: int, stop: int, margin: float) -> Pooled:
        body_size = sum(self._sizes[start:stop])
        say = self._say(BODY, body_size)
        size = self._head_size + say * body_size
        return Pooled((head + say * sum(sums[start:stop])) / size - margin, range(start, stop), say, size)

    def _say(self, group: int, size: float) -> float:
        say: float = self._tuning.trust[group] * (0.1 + size / 100) ** -self._tuning.redundancy
        return say

    def _spammiest_stretch(self, sums: list[float]) -> tuple[int, int]:
        """The run of passages with the largest sum, by Kadane's method. It may be empty."""
        best, found = 0.0, (BODY, BODY)
        running, start = 0.0, BODY
        for group in range(BODY, len(sums)):
            if running <= 0:
                running, start = 0.0, group
            running += sums[group] - _STRETCH_FLOOR * self._sizes[group]
            if running > best:
                best, found = running, (start, group + 1)
        return found
