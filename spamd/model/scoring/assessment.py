"""Scores a message, explains the score, and weighs a lesson.

A score depends on the features, the counts, the personal layer and the settings, and on nothing else.
"""

from typing import NamedTuple

import msgspec

from spamd.bayes.logistic import calibrated
from spamd.core import Clue, Counts, Features, Label, ModelKind
from spamd.model.features import Tokens
from spamd.model.features.groups import SUBJECT, groups_of
from spamd.model.scoring.calibration import doubted, prior_log_odds
from spamd.model.scoring.clues import strongest_clues
from spamd.model.scoring.evidence import Floats
from spamd.model.scoring.personal import PersonalLayer, personalised
from spamd.model.scoring.pooling import pool
from spamd.model.scoring.tally import Totals, has_unconfirmed, tally_of
from spamd.model.scoring.tuning import DEFAULT, Tuning
from spamd.model.scoring.weighing import Contribution, blindness, probability, weight_of

_FEW_LESSONS = 6
"""Two users can share four copies of one message. With less room than this, too many lessons are held."""


class SharedScore(NamedTuple):
    """What the shared counts say, before the site's own calibration."""

    score: float
    log_odds: float
    """The score before any doubt drew it toward 0."""
    by_feature: Floats
    """What each feature adds to `log_odds`."""


class Assessment(msgspec.Struct, frozen=True, eq=False):
    score: float
    """The calibrated log-odds of spam."""
    personal: float
    """What the user's own lessons add to the score."""
    features: Features
    counts: Counts
    shared: SharedScore
    leaning: float
    model: "Model"

    @property
    def opinions(self) -> dict[str, float]:
        """The score that each model would give alone."""
        return {kind: self.model.opinion(self, kind) for kind in ("bernoulli", "multinomial")}

    def feature_weights(self) -> Floats:
        """What each feature adds to the score."""
        score, log_odds, by_feature = self.shared
        return by_feature * (self.model.slope * score / log_odds if log_odds else 0.0)

    def hearsay(self) -> float:
        """The part of the score that may be only one or two users' word. It flags mail, but refuses none.

        The counts do not say who taught a feature, so it is all that features of few spam lessons add.
        """
        if not has_unconfirmed(self.counts):
            return 0.0
        spam_lessons = self.counts.cells[:, Label.SPAM]
        is_rare = (spam_lessons > 0) & (spam_lessons <= _FEW_LESSONS)
        return float(self.feature_weights().clip(min=0.0) @ is_rare)

    def features_pushed_by(self, layer: PersonalLayer) -> int:
        """How many of the text's features one more lesson takes past hearsay, mostly on this user's word."""
        spam_lessons, own = self.counts.cells[:, Label.SPAM], layer.shared_spam_with(self.features.slots)
        others = spam_lessons - own
        is_pushed = (spam_lessons >= _FEW_LESSONS) & (others < own) & (others <= _FEW_LESSONS)
        return int((is_pushed & (self.features.groups >= SUBJECT)).sum())


class Model:
    def __init__(
        self, kind: ModelKind = "both", tuning: Tuning = DEFAULT, slope: float = 1.0, intercept: float = 0.0
    ) -> None:
        self.slope, self._intercept, self._kind = slope, intercept, kind
        self._tunings = {each: tuning.of_kind(each) for each in ("both", "bernoulli", "multinomial")}
        self._latest: tuple[object, Totals] | None = None

    def assess(self, features: Features, counts: Counts, layer: PersonalLayer | None = None) -> Assessment:
        shared = self._shared_score(features, counts, self._kind)
        leaning = layer.leaning(features, counts) if layer else 0.0
        for_site = calibrated(shared.score, self.slope, self._intercept)
        score = personalised(for_site, leaning)
        return Assessment(score, score - for_site, features, counts, shared, leaning, self)

    def opinion(self, assessment: Assessment, kind: ModelKind) -> float:
        score = calibrated(self._as_kind(assessment, kind).score, self.slope, self._intercept)
        return personalised(score, assessment.leaning)

    def clues(self, assessment: Assessment, tokens: Tokens, most: int) -> list[Clue]:
        """Up to `most` each way, strongest first."""
        clues = strongest_clues(assessment.feature_weights(), tokens, most)
        if (personal := assessment.personal) and most:
            label = Label.SPAM if personal > 0 else Label.HAM
            displaced = [clue for clue in clues if clue.weight * personal > 0][most - 1 :]
            clues = [clue for clue in clues if clue not in displaced]
            clues.append(Clue(f"this user marked similar mail as {label}", personal))
        return sorted(clues, key=lambda clue: -abs(clue.weight))

    def weigh(self, assessment: Assessment, label: Label) -> Contribution:
        """[model] settings do not affect the result."""
        shared, features = self._as_kind(assessment, "both"), assessment.features
        sign = 1 if label == Label.SPAM else -1
        margin, size = sign * shared.log_odds, len(features.slots)
        blind = blindness(assessment.counts.lessons, self._tunings["both"])
        weight = weight_of(margin, size, blind, self._tunings["both"])
        tally = tally_of(label, size, weight, blind, features.version)
        return Contribution(weight, tally, probability(-sign * shared.score))

    def _as_kind(self, assessment: Assessment, kind: ModelKind) -> SharedScore:
        if kind == self._kind:
            return assessment.shared
        return self._shared_score(assessment.features, assessment.counts, kind)

    def _shared_score(self, features: Features, counts: Counts, kind: ModelKind) -> SharedScore:
        # The tally is the same object until the next lesson, so its totals can be reused.
        if not (latest := self._latest) or latest[0] is not counts.tally:
            latest = self._latest = counts.tally, Totals.of(counts)
        totals, tuning = latest[1], self._tunings[kind]
        evidence, by_feature, signs = pool(counts.cells, groups_of(features), totals, tuning)
        log_odds = prior_log_odds(signs.novelty, totals, tuning) + evidence
        return SharedScore(doubted(log_odds, signs, totals, tuning), log_odds, by_feature)
