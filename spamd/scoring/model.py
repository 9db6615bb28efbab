"""Scores a message, explains the score, and weighs a lesson."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from spamd.core import Clue, Counts, Explanation, Features, Label, ModelKind
from spamd.features import Tokens
from spamd.scoring.personal import PersonalLayer


@dataclass(frozen=True, slots=True)
class Assessment:
    score: float
    opinions: dict[str, float]
    weights: NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Teaching:
    weight: int
    tally: NDArray[np.int32]
    pull: float


class Model:
    def __init__(self, kind: ModelKind = "both") -> None:
        self.kind = kind

    def assess(self, features: Features, counts: Counts, layer: PersonalLayer | None = None) -> Assessment:
        seen = counts.cells[:, 2:] / (counts.tally[:2] + 1.0)
        rates = seen + 0.05 * seen.sum(axis=1, keepdims=True) + 1e-12
        weights = 6 * np.log(rates[:, 1] / rates[:, 0]) / (len(seen) + 5)
        score = float(weights.sum())
        return Assessment(score, {"bernoulli": score, "multinomial": score}, weights)

    def explain(self, assessment: Assessment, tokens: Tokens, most: int) -> Explanation:
        weights = assessment.weights
        order = np.argsort(-np.abs(weights))
        chosen = [*order[weights[order] > 0][:most], *order[weights[order] < 0][:most]]
        chosen.sort(key=lambda i: -abs(weights[i]))
        clues = tuple(Clue(tokens.name(i), float(weights[i])) for i in chosen)
        return Explanation(clues, assessment.score - sum(c.weight for c in clues), assessment.opinions)

    def weigh(
        self, features: Features, label: Label, counts: Counts, layer: PersonalLayer | None
    ) -> Teaching:
        tally = np.zeros(2, np.int32)
        tally[label] = 16 * len(features.slots)
        return Teaching(16, tally, 0.0)
