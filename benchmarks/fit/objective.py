"""What the fit minimises: a sum of smooth losses, each over the scores of one trial.

Most are logarithms, so that a tenth fewer errors is worth the same on an easy corpus as on a hard one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from benchmarks.fit import trials
from benchmarks.fit.sites import MIXED
from benchmarks.fit.trials import FLAGGED, UNSURE, Trial
from spamd.cli.evaluation.measures import Scores
from spamd.cli.evaluation.replay import Regime
from spamd.core import Label
from spamd.model.scoring import Model
from tests.support.corpora import NAMES

Loss = Callable[[Scores, np.ndarray, np.ndarray], tuple[float, Scores]]
"""From scores, which are of spam and how many messages each stands for, to a value and its gradient."""

_BLUR = 0.5
"""In log-odds. A comparison of scores is a slope this wide in place of a step."""
_LOST_HAM = 20
"""Flagging a share of the ham is as bad as missing this many times that share of the spam."""
_GAIN_FROM_LESSONS = 0.5
"""Where users teach only mistakes and unsure mail, errors fall with about this power of how much that is.
A probe keeps the lessons as they were, so without this the fit would not see that sureness has a price."""
_SPAM_AIM, _HAM_AIM = 0.92, 0.0018
"""The shares that the default threshold should flag at least, and at most."""
_PADDING_AIMS = {
    "ham after": 0.92,
    "other text after": 0.92,
    "ham before": 0.55,
    "ham on both sides": 0.55,
    "ham as plain part": 0.92,
}
"""The share of flagged spam that should stay flagged, with some room for mail that the fit does not see."""


@dataclass(frozen=True)
class Term:
    trial: Trial
    losses: list[tuple[float, Loss]]
    """Each with its weight."""
    among: np.ndarray | None = None
    """Which of the trial's answers count, if not all."""


def ranking(scores: Scores, is_spam: np.ndarray, copies: np.ndarray) -> tuple[float, Scores]:
    """ln(1−ROCA)."""
    ham, spam = (copies[its] / copies[its].sum() for its in (~is_spam, is_spam))
    swapped = expit((scores[~is_spam, None] - scores[is_spam]) / _BLUR)
    slopes = swapped * (1 - swapped) / _BLUR
    gradient = np.empty(len(scores))
    gradient[~is_spam], gradient[is_spam] = ham * (slopes @ spam), -spam * (ham @ slopes)
    return _logarithm(ham @ swapped @ spam + 1e-4, gradient)


def surprise(scores: Scores, is_spam: np.ndarray, copies: np.ndarray) -> tuple[float, Scores]:
    """ln(log loss)."""
    shares, signs = copies / copies.sum(), np.where(is_spam, -1, 1)
    return _logarithm(shares @ np.logaddexp(0, signs * scores), shares * signs * expit(signs * scores))


def verdicts(
    scores: Scores, is_spam: np.ndarray, copies: np.ndarray, floor: float = 0.01
) -> tuple[float, Scores]:
    """ln(the cost of ham that is flagged and of spam that is not)."""
    flagged = expit((scores - FLAGGED) / _BLUR)
    costs = copies * np.where(is_spam, 1, _LOST_HAM) / np.bincount(is_spam, copies)[is_spam.astype(int)]
    slopes = np.where(is_spam, -1, 1) * flagged * (1 - flagged) / _BLUR
    return _logarithm(costs @ np.abs(is_spam - flagged) + floor, costs * slopes)


def shortfall(scores: Scores, _: np.ndarray, copies: np.ndarray, aim: float) -> tuple[float, Scores]:
    """How far the share that is flagged falls short of the aim, as a rounded hinge."""
    shares, flagged, rounding = copies / copies.sum(), expit((scores - FLAGGED) / (2 * _BLUR)), 0.03
    short = (aim - shares @ flagged) / rounding
    return rounding * np.logaddexp(0, short), -expit(short) * shares * flagged * (1 - flagged) / (2 * _BLUR)


def excess(scores: Scores, _: np.ndarray, copies: np.ndarray, aim: float) -> tuple[float, Scores]:
    """Likewise, how far it is over the aim."""
    shares, flagged, rounding = copies / copies.sum(), expit((scores - FLAGGED) / _BLUR), aim / 5
    over = (shares @ flagged - aim) / rounding
    return rounding * np.logaddexp(0, over), expit(over) * shares * flagged * (1 - flagged) / _BLUR


def departure(scores: Scores, _: np.ndarray, copies: np.ndarray, aim: float) -> tuple[float, Scores]:
    """Likewise, how far it is from the aim either way."""
    shares, flagged = copies / copies.sum(), expit((scores - FLAGGED) / _BLUR)
    gap = shares @ flagged - aim
    distance = np.hypot(gap, 0.01)
    return distance, gap / distance * shares * flagged * (1 - flagged) / _BLUR


def lessons_asked(scores: Scores, is_spam: np.ndarray, copies: np.ndarray) -> tuple[float, Scores]:
    """ln(the share of mail that is not surely right), which is what users then teach."""
    shares, signs = copies / copies.sum(), np.where(is_spam, -1, 1)
    asked = expit(signs * (scores - np.where(is_spam, FLAGGED, UNSURE)) / _BLUR)
    return _logarithm(shares @ asked, shares * signs * asked * (1 - asked) / _BLUR)


def _logarithm(value: float, gradient: Scores) -> tuple[float, Scores]:
    return np.log(value), gradient / value


def terms(corpora: list[str], model: Model, seed: int) -> Iterator[Term]:
    """No mail of any other corpus takes part. The seed picks the wrong labels and the random draws."""
    for name in corpora:
        stream, padded, strange, notices = trials.everything(name, model)
        known = [trial for other, trial in strange.items() if other in corpora]
        for trial in known:
            yield Term(trial, [(3.5 / len(known), partial(verdicts, floor=0.2 * _LOST_HAM))])
        say = 1.0 if name in NAMES else 0.5
        yield Term(stream, [(0.5, surprise), (say, verdicts)], stream.is_judged)
        if name != "nvdimm":  # Its classes part too easily to say more than that.
            yield Term(stream, [(2 * say, ranking)])
            yield from _other_ways_of_teaching(name, model, seed, say)
        if name in NAMES:
            yield from _aims(stream, padded)
        if name == "spamassassin":
            yield Term(notices, [(2, partial(verdicts, floor=0.2 * _LOST_HAM))])
    if set(MIXED) <= set(corpora):
        yield Term(trials.notices_at_a_large_site(model), [(4, partial(verdicts, floor=0.2 * _LOST_HAM))])
    if "spamassassin" in corpora:
        for draw in range(100 + 2 * seed, 102 + 2 * seed):
            yield Term(trials.newsletters(model, draw), [(0.5, ranking), (0.25, surprise)])


def _other_ways_of_teaching(name: str, model: Model, seed: int, say: float) -> Iterator[Term]:
    on_demand, weight = trials.streamed(name, model, Regime("unsure")), 3 * say
    yield Term(on_demand, [(weight, ranking)])
    yield Term(on_demand, [(-_GAIN_FROM_LESSONS * weight, lessons_asked)], on_demand.is_judged)
    yield Term(trials.streamed(name, model, Regime(wrong_labels=0.03, seed=100 + seed)), [(3 * say, ranking)])
    mixed, *in_turn = (trials.imported(name, model, first) for first in (None, *Label))
    aim = float(np.mean(expit((mixed.by_class[1] - FLAGGED) / _BLUR)))
    for after_import in in_turn:
        yield Term(after_import, [(say / 4, ranking), (say / 4, surprise), (say / 8, verdicts)])
        yield Term(after_import, [(10 * say, partial(departure, aim=aim))], after_import.is_spam)
    yield Term(trials.small_stores(name, model, range(100 + 4 * seed, 104 + 4 * seed)), [(2 * say, surprise)])


def _aims(stream: Trial, padded: dict[str, Trial]) -> Iterator[Term]:
    """These losses are shares and not logarithms, hence their large weights."""
    yield Term(stream, [(70, partial(shortfall, aim=_SPAM_AIM))], stream.is_judged & stream.is_spam)
    yield Term(stream, [(2500, partial(excess, aim=_HAM_AIM))], stream.is_judged & ~stream.is_spam)
    for layout, aim in _PADDING_AIMS.items():
        yield Term(padded[layout], [(7, partial(shortfall, aim=aim))], padded["none"].scores >= FLAGGED)
