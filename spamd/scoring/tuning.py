"""The model's constants. docs/model.md says how they were chosen, and benchmarks/ablation.py varies them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Blend:
    """The coefficients that turn the two models' evidence into log-odds."""

    bernoulli: float
    multinomial: float
    absent: float
    """Of Bernoulli's evidence from the features that a message lacks."""
    bias: float


@dataclass(frozen=True, slots=True)
class Tuning:
    both: Blend = Blend(2.0, 30.0, 1.2, 0.8)
    bernoulli: Blend = Blend(12.0, 0.0, 5.0, 0.0)
    multinomial: Blend = Blend(0.0, 34.0, 0.0, 0.8)

    # Evidence
    pseudo_weight: float = 16.0
    """The multinomial model's smoothing: the weight that every feature starts with in each class."""
    pooling: float = 0.02
    """The Bernoulli model's smoothing: how far a class's rate is drawn to the rate in all mail."""
    pseudo_lessons: float = 40.0
    """The lessons that every feature starts with in that pooled rate."""
    commonness: float = 8.0
    """A feature counts half when the shares of ham and spam that have it add up to 1 over this."""
    unseen: float = 0.4
    """How much a feature that no lesson has dilutes the others."""

    # Pooling
    trust: tuple[float, ...] = (0.0, 0.7, 1.5, 1.0, 0.5, 0.5, 0.5, 1.0)
    """For each group up to BODY. The address is there for personal layers, and SENDER repeats it."""
    redundancy: float = 0.45
    """A group's features repeat each other, so each counts for the group's size to minus this power."""
    least_evidence: float = 95.0
    """Neutral features added to every message, so that a short one is not judged too surely."""
    padding_margin: float = 6.6
    """How much spammier than the whole message its spammiest stretch may be before it takes over."""

    # Calibration
    novelty: float = 2.0
    """Log-odds for the share of features that no lesson has: spam keeps changing its words."""
    early_caution: float = 0.4
    early_lessons: float = 150.0
    imbalance_caution: float = 0.8
    spare_caution: float = 1.2
    spare_misses: float = 0.04
    blind_bias: float = 1.3
    blind_bernoulli: float = 1.0

    # Lessons
    weighted: bool = True
    full_weight: float = 100.0
    known_weight: float = 0.02
    """The share of the full weight that a lesson gets though the model knew it already."""
    blind_weight: float = 0.04
    """The share that a lesson gets while there is no other class to compare it with."""
    half_margin: float = 2.0
    margin_slope: float = 0.52
    wrong_labels: float = 0.013
    """The odds that a label is a slip, before the message is looked at."""
    length_power: float = 0.8
    allowance: float = 25.0
    """The pull that one user may have on the shared model."""


DEFAULT = Tuning()
