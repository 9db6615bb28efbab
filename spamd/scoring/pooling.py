"""Turns the evidence of a message's groups into one mean per feature.

Naive Bayes adds evidence up as if words were independent, so its odds grow with length and mean
nothing. A mean does not. But a mean can be drowned in innocent text, so the message is also read as
if its body were only its spammiest stretch.
"""

from spamd.features.groups import BODY
from spamd.scoring.tuning import Tuning

_STRETCH_FLOOR = 5.0
"""A passage lengthens the stretch only if its mean evidence is above this."""

_LEAST_PADDING = 190.0
"""Leaving out this many features costs one more unit of margin; leaving out a few costs far more."""


def pool(sums: list[float], sizes: list[float], tuning: Tuning) -> tuple[float, list[float]]:
    """The pooled evidence, and what one unit of evidence in each group adds to it."""
    factors = [trust * _say(size, tuning) for trust, size in zip(tuning.trust[:BODY], sizes, strict=False)]
    head_sum = sum(map(float.__mul__, factors, sums))
    head_size = sum(map(float.__mul__, factors, sizes)) + tuning.least_evidence

    def reading(start: int, stop: int) -> tuple[float, float, float]:
        size = sum(sizes[start:stop])
        factor = tuning.trust[BODY] * _say(size, tuning)
        whole = head_size + factor * size
        return (head_sum + factor * sum(sums[start:stop])) / whole, factor, whole

    start, stop = BODY, len(sums)
    mean, factor, whole = reading(start, stop)
    first, last = _spammiest_stretch(sums, sizes)
    left_out = sum(sizes[BODY:first]) + sum(sizes[last:])
    trimmed = reading(first, last)
    margin = tuning.padding_margin + _LEAST_PADDING / (left_out + 1)
    if trimmed[0] - margin > mean:
        start, stop, mean, factor, whole = first, last, trimmed[0] - margin, *trimmed[1:]
    factors += [factor * (start <= group < stop) for group in range(BODY, len(sums))]
    return mean, [factor / whole for factor in factors]


def _say(size: float, tuning: Tuning) -> float:
    return float(((size + 10) / 100) ** -tuning.redundancy)


def _spammiest_stretch(sums: list[float], sizes: list[float]) -> tuple[int, int]:
    """The run of passages with the largest sum, by Kadane's method. It may be empty."""
    best, found = 0.0, (BODY, BODY)
    running, start = 0.0, BODY
    for group in range(BODY, len(sums)):
        if running <= 0:
            running, start = 0.0, group
        running += sums[group] - _STRETCH_FLOOR * sizes[group]
        if running > best:
            best, found = running, (start, group + 1)
    return found
