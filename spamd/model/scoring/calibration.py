"""From pooled evidence to log-odds that allow for how much the model has been taught."""

import math

import msgspec

from spamd.bayes.likelihood import bernoulli_absent_total
from spamd.model.scoring.tally import Totals
from spamd.model.scoring.tuning import Tuning


class Signs(msgspec.Struct, frozen=True, gc=False):
    """What tells how far a message's evidence can be trusted."""

    novelty: float
    """The share of its features that no lesson has."""
    unfamiliarity: float
    """That share in the groups that speak for spam, which adding nonsense to a spam does not raise."""
    one_sided: float
    """The share of its known features, by relevance, that were taught nearly always as one class."""
    markup: float
    """What its markup adds to the evidence."""
    backing: float
    """What its body and its headers add, each only if it speaks for spam."""
    features: int


def prior_log_odds(novelty: float, totals: Totals, tuning: Tuning) -> float:
    """The log-odds of a message whose features are all neutral."""
    ham_length, spam_length = totals.mean_features
    absent = float(bernoulli_absent_total(spam_length) - bernoulli_absent_total(ham_length))
    ham_blind, spam_blind = totals.blind
    return (
        tuning.bias
        + tuning.bernoulli * absent / ((ham_length + spam_length) / 2)
        + tuning.novelty * novelty
        - tuning.scarce_ham * totals.scarcity
        + tuning.spam_first * max(0.0, spam_blind - ham_blind)
    )


def doubted(log_odds: float, signs: Signs, totals: Totals, tuning: Tuning) -> float:
    """Drawn toward 0 for strange mail that seems spam, for mail taught both ways, and with few lessons."""
    if log_odds > 0:
        log_odds *= log_odds / (log_odds + _strangeness(signs, totals, tuning))
    lessons = sum(totals.lessons)
    balanced = totals.balanced_lessons + (lessons > 0)
    log_odds *= balanced / (balanced + tuning.first_lessons)
    # A few dozen lessons can part their own classes perfectly and still say little about other mail.
    text = lessons * math.sqrt(sum(totals.mean_features) / 2)
    limit = tuning.first_limit + (text / tuning.enough_text) ** 4
    # Where like mail was taught both ways, the weights would give the verdict to whichever came last.
    limit = min(limit, (signs.one_sided / tuning.contested) ** 6)
    return limit * math.tanh(log_odds / limit)


def _strangeness(signs: Signs, totals: Totals, tuning: Tuning) -> float:
    """The log-odds of spam that are halved, because this may be wanted mail of a kind never taught."""
    # Novelty is the better sign, but a spammer can raise it with nonsense. Unfamiliarity bounds that.
    unknown = min(signs.novelty, signs.unfamiliarity + tuning.excused_novelty)
    familiar_until = tuning.unfamiliar / (1 + tuning.untaught_ham * totals.scarcity)
    foreign: float = (unknown / familiar_until) ** tuning.unfamiliar_power
    # Notices are brief and laid out like spam, so layout needs backing, and a few words prove little.
    looks = max(0.0, signs.markup) / (1 + signs.backing) * min(1.0, unknown / tuning.new_mail)
    brevity = max(0.0, math.log(totals.mean_features[1] / (signs.features + 1))) * unknown
    return foreign + tuning.mere_looks * looks + tuning.brevity * brevity
