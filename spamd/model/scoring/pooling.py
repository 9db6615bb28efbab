"""Turns the evidence of a message's features into one figure. docs/internals/model.md has the formula.

Summing the evidence, as plain Naive Bayes does, makes long messages look far too certain. So we take
a weighted mean, and add a term for the strongest clues. A spammer can dilute a mean with innocent
text, so the body's spammiest stretch is also scored alone, less a margin. The higher figure is used.

pooling_compiled.pyx makes the same passes, those of evidence.py included.
"""

import math
from functools import lru_cache
from operator import mul

import numpy as np
from numpy.typing import NDArray

from spamd.kernels import kernel
from spamd.model.features.groups import ADDRESS, AGREEMENT, BODY, FALLBACK, GROUPS, MARKUP, RECASED
from spamd.model.scoring import evidence
from spamd.model.scoring.calibration import Signs
from spamd.model.scoring.evidence import Floats
from spamd.model.scoring.tally import Totals
from spamd.model.scoring.tuning import Tuning

_APART = (ADDRESS, AGREEMENT, FALLBACK)
"""These groups say nothing of how novel the message is."""
_HALVINGS = [0.5**passage for passage in range(GROUPS)]


@kernel
def pool(
    cells: NDArray[np.uint32], marked_groups: NDArray[np.uint8], totals: Totals, tuning: Tuning
) -> tuple[float, Floats, Signs]:
    """The pooled evidence, what each feature adds to it, and the signs of how far it can be trusted."""
    columns = cells.T.astype(np.float64, order="C")
    seen, weights = columns[:2], columns[2:]
    groups = (marked_groups & RECASED - 1).astype(np.intp)
    [agreements] = (groups == AGREEMENT).nonzero()
    known = np.minimum(seen[0] + seen[1], 1.0)
    presence = None
    if totals.renewed < 1:
        # What lessons of tokeniser 1 could not have seen counts only as far as newer ones have replaced them.
        presence = np.where(marked_groups >= RECASED, totals.renewed, 1.0)
        presence[agreements] = totals.renewed
        known *= presence
    relevance = evidence.relevance(seen, totals, tuning)
    relevance[agreements] = 1.0
    relevance *= known
    one_sided = (relevance @ evidence.one_sided(seen, totals, tuning) + 0.1) / (relevance.sum() + 0.2)
    clues = tuning.bernoulli * evidence.bernoulli(seen, totals, tuning)
    clues += tuning.multinomial * evidence.multinomial(weights, totals, tuning)
    clues *= relevance
    sums, sizes, present, familiar = [
        np.bincount(groups, each, BODY).tolist() for each in (clues, relevance, presence, known)
    ]

    whole = _mean_factors(sums, sizes, _whole_body(len(sums), tuning), tuning)
    cubes = clues * _loudness(tuning.loudness).take(groups)
    cubes *= cubes * cubes
    spammy, hammy = np.maximum(cubes, 0.0), np.minimum(cubes, 0.0)
    # The strongest clues each way are summed as a 3-norm, to which weak ones add little.
    for_spam, for_ham = math.cbrt(np.add.reduce(spammy)), -math.cbrt(np.add.reduce(hammy))
    value = sum(map(mul, whole, sums)) + tuning.strongest * (for_spam - for_ham)
    padded, factors = _as_padded(sums, sizes, tuning)
    whole[AGREEMENT] = factors[AGREEMENT] = tuning.agreement
    if padded > value:
        value, by_feature = padded, clues * np.array(factors).take(groups)
    else:
        by_feature = clues * np.array(whole).take(groups)
        by_feature += spammy * (for_spam and tuning.strongest / for_spam**2)
        by_feature += hammy * (for_ham and tuning.strongest / for_ham**2)
    added = np.bincount(groups, by_feature, BODY).tolist()
    backing = max(0.0, sum(added[:AGREEMENT])) + max(0.0, sum(added[BODY:]))
    signs = Signs(*_novelty(sums, present, familiar), float(one_sided), added[MARKUP], backing, len(groups))
    return value + tuning.agreement * sums[AGREEMENT], by_feature, signs


def _whole_body(groups: int, tuning: Tuning) -> list[float]:
    """The weight of each passage. A message says first what it is about."""
    return [1 + tuning.opening * share for share in _HALVINGS[: groups - BODY]]


def _mean_factors(
    sums: list[float], sizes: list[float], passages: list[float], tuning: Tuning
) -> list[float]:
    """What one unit of evidence in each group adds to the weighted mean, given the weight of each passage."""
    body = _discount(sum(map(mul, passages, sizes[BODY:])))
    weights = [trust * _discount(size) for trust, size in zip(tuning.trust, sizes, strict=False)]
    weights += [body * passage for passage in passages]
    size = tuning.least_evidence + sum(map(mul, weights, sizes))
    if sums[FALLBACK] > 0:  # What people don't see can accuse a message, but neither excuse nor dilute it.
        weights[FALLBACK] = _discount(sizes[FALLBACK])
    return [weight / size for weight in weights]


def _discount(size: float) -> float:
    """A group's features repeat each other, so their sum grows only as the root of their number."""
    return 10 / math.sqrt(10 + size)


@lru_cache(maxsize=4)
def _loudness(before_body: tuple[float, ...]) -> Floats:
    """How much a clue of each group counts among the strongest."""
    return np.array(before_body + (1.0,) * (GROUPS - BODY))


def _as_padded(sums: list[float], sizes: list[float], tuning: Tuning) -> tuple[float, list[float]]:
    """The value and the groups' factors, if the body were only its spammiest stretch."""
    start, stop = _spammiest_stretch(sums, sizes, tuning.stretch_floor)
    passages = [0.0] * (start - BODY) + [1.0] * (stop - start) + [0.0] * (len(sums) - stop)
    factors = [tuning.padded_gain * factor for factor in _mean_factors(sums, sizes, passages, tuning)]
    # Ham has spammy stretches too, such as footers. Real padding is long, and mostly follows the spam.
    left_out = sum(sizes[BODY:start]) + sum(sizes[stop:])
    margin = tuning.padding_margin + tuning.brief_padding * tuning.half_page / (tuning.half_page + left_out)
    if start == BODY:
        margin -= tuning.opening_pitch
    return sum(map(mul, factors, sums)) - margin, factors


def _spammiest_stretch(sums: list[float], sizes: list[float], floor: float) -> tuple[int, int]:
    """The run of passages with the largest sum above the floor, by Kadane's method. It may be empty."""
    best, found = 0.0, (BODY, BODY)
    running, start = 0.0, BODY
    for group in range(BODY, len(sums)):
        if running < 0:
            running, start = 0.0, group
        running += sums[group] - floor * sizes[group]
        if running > best:
            best, found = running, (start, group + 1)
    return found


def _novelty(sums: list[float], present: list[float], familiar: list[float]) -> tuple[float, float]:
    features = unseen = accusation = unfamiliar = 0.0
    for group, (total, here, known) in enumerate(zip(sums, present, familiar, strict=True)):
        if group not in _APART:
            features += here
            unseen += here - known
            if total > 0:
                accusation += total
                unfamiliar += total * (here - known) / here
    return (unseen + 1) / (features + 2), unfamiliar / (accusation + 1)
