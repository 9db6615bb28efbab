"""One round of the search: replay, see how each constant moves the scores, and take the best short step."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from benchmarks.fit.objective import Term, terms
from benchmarks.fit.trials import Answer
from spamd.model.scoring import Model
from spamd.model.scoring.calibration import doubted, prior_log_odds
from spamd.model.scoring.pooling import pool
from spamd.model.scoring.tally import Totals
from spamd.model.scoring.tuning import DEFAULT, Tuning

Constants = dict[str, float]

_OF_POOLING: Constants = {
    "bernoulli": 2,
    "multinomial": 10,
    "pseudo_lessons": 0.1,
    "pseudo_weight": 100,
    "prior_lessons": 10,
    "common_discount": 50,
    "subject": 1,
    "opening": 5,
    "least_evidence": 100,
    "strongest": 0.1,
    "stretch_floor": -2,
    "padded_gain": 10,
    "padding_margin": 5,
    "brief_padding": 50,
    "half_page": 100,
    "opening_pitch": 10,
}
START: Constants = _OF_POOLING | {
    "bias": 0,
    "novelty": 2,
    "scarce_ham": 2,
    "spam_first": 0.5,
    "unfamiliar": 0.5,
    "unfamiliar_power": 10,
    "untaught_ham": 0.2,
    "mere_looks": 5,
    "brevity": 5,
    "first_lessons": 10,
}
"""The constants that are fitted, each with the round number that every fit starts from."""
_ADDED = {"bias": 2.0, "stretch_floor": 2.0, "padding_margin": 4.0, "spam_first": 1.0, "unfamiliar": 0.15}
"""A step of 1 adds this much to these constants. It multiplies any other by e."""

_PROBE = 0.05
_HARDEST, _OF_THE_REST = 50, 20
_PULL_TO_START = 0.02


def model_of(constants: Constants) -> Model:
    return Model("both", replace(DEFAULT, **constants))


def improved(constants: Constants, corpora: list[str], seed: int, reach: float) -> tuple[Constants, float]:
    """The constants after a step of at most `reach` in each, and the loss before it."""
    names, probe = list(constants), _PROBE if seed % 2 else -_PROBE
    tuning = replace(DEFAULT, **constants)
    probes = {name: replace(tuning, **_moved(constants, {name: probe})) for name in names}
    linear = []
    for term in terms(corpora, model_of(constants), seed):
        chosen, copies = _telling(term)
        if len(chosen):
            scores = term.trial.scores[chosen]
            probed = np.array([_probed(term.trial.answers[at], tuning, probes) for at in chosen]).T
            linear.append(
                _Linear(term.losses, scores, (probed - scores) / probe, term.trial.is_spam[chosen], copies)
            )
    travelled = np.array([_distance(name, constants[name]) for name in names])

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(*(each.loss(step) for each in linear), strict=True)
        # The scores are linear in the constants only nearby, so a long step must promise more.
        caution, away = 0.1 / reach, travelled + step
        value = sum(values) + caution * step @ step + _PULL_TO_START * away @ away
        return value, sum(gradients) + 2 * caution * step + 2 * _PULL_TO_START * away

    still = np.zeros(len(names))
    step = minimize(loss, still, jac=True, bounds=[(-reach, reach)] * len(names), options={"maxiter": 30}).x
    moved = _moved(constants, dict(zip(names, step.tolist(), strict=True)))
    # Rounding keeps the last digits of one processor's arithmetic from steering the later rounds.
    return {name: float(f"{value:.3g}") for name, value in moved.items()}, float(loss(still)[0])


def _probed(answer: Answer, tuning: Tuning, probes: dict[str, Tuning]) -> list[float]:
    """The score under each probe. Pooling is the costly part, so it is repeated only where it changes."""
    totals, scores = Totals.of(answer.counts), []
    given = answer.counts.cells, answer.message.features.groups, totals
    pooled = pool(*given, tuning)
    for name, probe in probes.items():
        evidence, _, signs = pool(*given, probe) if name in _OF_POOLING else pooled
        scores.append(doubted(prior_log_odds(signs.novelty, totals, probe) + evidence, signs, totals, probe))
    return scores


@dataclass(frozen=True)
class _Linear:
    """A term whose scores are taken to be linear in the step."""

    losses: list
    scores: np.ndarray
    slopes: np.ndarray
    is_spam: np.ndarray
    copies: np.ndarray

    def loss(self, step: np.ndarray) -> tuple[float, np.ndarray]:
        scores = self.scores + step @ self.slopes
        parts = [(weight, *loss(scores, self.is_spam, self.copies)) for weight, loss in self.losses]
        gradient = sum(weight * its for weight, _, its in parts)
        return sum(weight * value for weight, value, _ in parts), self.slopes @ gradient


def _telling(term: Term) -> tuple[np.ndarray, np.ndarray]:
    """The hardest answers of each class and an even sample of the rest, with how many each stands for."""
    is_spam, scores = term.trial.is_spam, term.trial.scores
    order = np.argsort(np.where(is_spam, scores, -scores), kind="stable")
    order = order if term.among is None else order[term.among[order]]
    runs = []
    for its in order[~is_spam[order]], order[is_spam[order]]:
        runs += [*its[:_HARDEST, None], *np.array_split(its[_HARDEST:], _OF_THE_REST)]
    runs = [run for run in runs if len(run)]
    return np.array([run[len(run) // 2] for run in runs], int), np.array([len(run) for run in runs], float)


def _moved(constants: Constants, steps: dict[str, float]) -> Constants:
    moved = dict(constants)
    for name, step in steps.items():
        moved[name] = (
            moved[name] + step * _ADDED[name] if name in _ADDED else moved[name] * float(np.exp(step))
        )
    return moved


def _distance(name: str, value: float) -> float:
    return (value - START[name]) / _ADDED[name] if name in _ADDED else float(np.log(value / START[name]))
