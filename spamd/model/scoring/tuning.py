"""The constants of the score. docs/internals/model.md has the formula that they belong to.

`make fit` finds those that benchmarks/fit/search.py lists, and docs/internals/accuracy.md names the four
that were then moved by hand. The rest are set, for the reason given here.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from spamd.core import ModelKind


@dataclass(frozen=True)
class Tuning:
    # Evidence
    bernoulli: float = 2.58
    multinomial: float = 12.5
    """What each model's log-likelihood ratios are multiplied by."""
    pseudo_lessons: float = 0.105
    """Bernoulli's smoothing: the lessons that every feature starts with, shared by the classes."""
    pseudo_weight: float = 72.9
    """The multinomial model's smoothing: the weight that every feature starts with in each class."""
    prior_lessons: float = 7.29
    """Added to a class's lessons before asking how common a feature is, since a few cannot tell."""
    common_discount: float = 60.0
    """A feature counts half when each class has it in at least one lesson of this many."""

    # Pooling
    headers: float = 2.0
    """The weight of header groups, where text has 1. Old mail is indifferent; today's rewards it."""
    form: float = 0.5
    """The weight of markup, structure and word shapes, and of headers among the strongest clues."""
    agreement: float = 0.01
    """The coefficient of the evidence from whether domains agree. No corpus of ours can fit it."""
    opening: float = 5.69
    """The extra weight of the body's first passage. It halves with each further one."""
    least_evidence: float = 140.0
    """Neutral features added to every message, so that a short one is not judged too surely."""
    strongest: float = 0.0961
    """The coefficient of the strongest clues."""

    # Padding
    stretch_floor: float = -2.24
    """A passage lengthens the spammiest stretch only if its mean evidence is above this."""
    padded_gain: float = 9.81
    """What the stretch's mean is multiplied by."""
    padding_margin: float = 6.76
    """What is then taken off, since the spammiest stretch of any text is spammier than the whole."""
    brief_padding: float = 58.2
    """Added to that margin when the stretch is the whole body."""
    half_page: float = 124.0
    """The features outside the stretch at which that addition is halved."""
    opening_pitch: float = 10.6
    """The part of the margin that is waived when the stretch opens the body."""

    # Prior odds
    bias: float = -0.6
    """The log-odds of a message that is familiar and says nothing either way."""
    novelty: float = 2.36
    """Log-odds for the share of features that no lesson has: spam keeps changing its words."""
    scarce_ham: float = 2.89
    """The most that the score leans to ham because fewer lessons are ham than spam."""

    # Doubt
    excused_novelty: float = 0.1
    """The most that nonsense can add to how unfamiliar a spam seems."""
    unfamiliar: float = 0.84
    spare: float = 0.0736
    """A spam score is halved when `unfamiliar` × (share of spam missed) ** `spare` of a message is unknown.
    So a site whose spam is easy to catch gives strange mail more benefit of the doubt."""
    unfamiliar_power: float = 16.5
    """How suddenly that sets in."""
    first_lessons: float = 11.7
    """Scores are halved at this many lessons a class."""
    first_limit: float = 2.4
    """The largest score while little is taught. It is just enough to flag spam at the default threshold."""
    enough_text: float = 860.0
    """The limit lifts as lessons × √(features in each) passes this: at about 20 ordinary lessons a class."""

    # Lessons
    half_margin: float = 5.65
    """A lesson weighs half if the model was right by this much already."""
    wrong_margin: float = 1.17
    """It also weighs half if the model was wrong by this much, as such a label is often a slip."""
    least_belief: float = 0.05
    """The least chance given to a label being right, so that a true correction always has an effect."""
    blind_weight: float = 0.0317
    """The share of the full weight that a lesson gets while there is no other class to compare it with."""

    # `[model] kind`
    bernoulli_alone: float = 4.5
    multinomial_alone: float = 27.0
    """Each model's coefficient when the other is left out."""

    @cached_property
    def trust(self) -> tuple[float, ...]:
        """The weight in the mean of each group before BODY. ADDRESS has 0, as SENDER holds the same text."""
        headers, form = self.headers, self.form
        return 0.0, headers, headers, headers, 0.0, 1.0, form, 1.0, form, 0.0

    @cached_property
    def loudness(self) -> tuple[float, ...]:
        """Likewise among the strongest clues."""
        form = self.form
        return 0.0, form, form, form, 0.0, 1.0, form, 1.0, form, 0.0

    def of_kind(self, kind: ModelKind) -> "Tuning":
        if kind == "bernoulli":
            return replace(self, bernoulli=self.bernoulli_alone, multinomial=0.0)
        if kind == "multinomial":
            return replace(self, bernoulli=0.0, multinomial=self.multinomial_alone)
        return self


DEFAULT = Tuning()
