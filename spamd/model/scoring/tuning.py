"""The constants of the score. docs/internals/model.md has the formula that they belong to.

Those that benchmarks/fit/search.py lists are as `make fit` prints them, and it fails if they are not. The
rest are set, for the reason given here.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from spamd.core import ModelKind


@dataclass(frozen=True)
class Tuning:
    # Evidence
    bernoulli: float = 2.57
    multinomial: float = 12.2
    """What each model's log-likelihood ratios are multiplied by."""
    pseudo_lessons: float = 0.0918
    """Bernoulli's smoothing: the lessons that every feature starts with, shared by the classes."""
    pseudo_weight: float = 51.5
    """The multinomial model's smoothing: the weight that every feature starts with in each class."""
    prior_lessons: float = 6.97
    """Added to a class's lessons before asking how common a feature is, since a few cannot tell."""
    common_discount: float = 38.8
    """A feature counts half when each class has it in at least one lesson of this many."""

    # Pooling
    headers: float = 2.0
    """The weight of header groups, where text has 1. Old mail is indifferent; today's rewards it."""
    form: float = 0.5
    """The weight of markup, structure and word shapes, and of headers among the strongest clues."""
    subject: float = 1.46
    """The weight of the subject."""
    agreement: float = 0.01
    """The coefficient of the evidence from whether domains agree. No corpus of ours can fit it."""
    opening: float = 12.3
    """The extra weight of the body's first passage. It halves with each further one."""
    least_evidence: float = 182.0
    """Neutral features added to every message, so that a short one is not judged too surely."""
    strongest: float = 0.0996
    """The coefficient of the strongest clues."""

    # Padding
    stretch_floor: float = -2.19
    """A passage lengthens the spammiest stretch only if its mean evidence is above this."""
    padded_gain: float = 9.49
    """What the stretch's mean is multiplied by."""
    padding_margin: float = 5.62
    """What is then taken off, since the spammiest stretch of any text is spammier than the whole."""
    brief_padding: float = 61.1
    """Added to that margin when the stretch is the whole body."""
    half_page: float = 169.0
    """The features outside the stretch at which that addition is halved."""
    opening_pitch: float = 10.1
    """The part of the margin that is waived when the stretch opens the body."""

    # Prior odds
    bias: float = -0.632
    """The log-odds of a message that is familiar and says nothing either way."""
    novelty: float = 3.37
    """Log-odds for the share of features that no lesson has: spam keeps changing its words."""
    scarce_ham: float = 2.81
    """The most that the score leans to ham because fewer lessons are ham than spam."""
    spam_first: float = 0.37
    """The most that it leans to spam because spam was taught before any ham, and so weighed blindly."""

    # Doubt
    excused_novelty: float = 0.1
    """The most that nonsense can add to how unfamiliar a spam seems."""
    unfamiliar: float = 0.574
    """The share of unknown features from which a message seems to be of a kind never taught."""
    unfamiliar_power: float = 10.6
    """How suddenly that sets in."""
    untaught_ham: float = 0.296
    """How much sooner it sets in where ham lessons are scarce, since more kinds of ham are then untaught."""
    mere_looks: float = 16.1
    """How much new mail is doubted if its markup accuses it, and its body and headers do not."""
    new_mail: float = 0.15
    """Under this share of unknown features that doubt fades, so that it spares copies of taught spam."""
    brevity: float = 8.82
    """How much new mail is doubted if it is shorter than the site's spam."""
    one_sided: float = 4.0
    """A feature is one-sided if one class has it more than this many times as often as the other."""
    contested: float = 0.12
    """With only this share of one-sided features, a score is at most 1. Ordinary mail has over 0.25."""
    first_lessons: float = 8.87
    """Scores are halved at this many lessons a class."""
    first_limit: float = 2.4
    """The largest score while little is taught. It is just enough to flag spam at the default threshold."""
    enough_text: float = 860.0
    """The limit lifts as lessons × √(features in each) passes this: at about 20 ordinary lessons a class."""

    # Lessons. Stored lessons were weighed with these, so they stay as they are for new ones to match.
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
        return 0.0, headers, headers, headers, 0.0, self.subject, form, 1.0, form, 0.0

    @cached_property
    def loudness(self) -> tuple[float, ...]:
        """Likewise among the strongest clues."""
        form = self.form
        return 0.0, form, form, form, 0.0, self.subject, form, 1.0, form, 0.0

    def of_kind(self, kind: ModelKind) -> "Tuning":
        if kind == "bernoulli":
            return replace(self, bernoulli=self.bernoulli_alone, multinomial=0.0)
        if kind == "multinomial":
            return replace(self, bernoulli=0.0, multinomial=self.multinomial_alone)
        return self


DEFAULT = Tuning()
