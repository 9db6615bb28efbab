"""What a finding adds to the log-odds: the logarithm of P(finding | spam) / P(finding | ham).

docs/internals/weights.md gives the reasons for these constants.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spamd.core import Finding, Sign

_CONTRARY_FINDINGS, _MOST_M = 5, 300
"""A prior counts as m findings: enough to expect five of them in the wrong class, and at most 300."""
_MOST_GAIN = 3.0
_BROKEN_RATE, _BROKEN_SPARE = 0.15, 60
"""A sign counts for nothing if it shows on that share of the wrong class, with 60 clean messages added.
That takes more findings than the marks of one user can be."""
_REST_OF_FAMILY = 0.1


class SignCounts(NamedTuple):
    """Of the messages whose class is known: on how many a sign was looked for, and on how many found."""

    ham_checked: int = 0
    spam_checked: int = 0
    ham_found: int = 0
    spam_found: int = 0


class WeighedSign(NamedTuple):
    sign: Sign
    counts: SignCounts
    weight: float

    @classmethod
    def of(cls, sign: Sign, counts: SignCounts) -> "WeighedSign":
        return cls(sign, counts, weight_of(sign.prior, counts))

    def as_json(self) -> dict[str, Any]:
        return self.sign._asdict() | self.counts._asdict() | {"weight": self.weight}


def weight_of(prior: float, counts: SignCounts) -> float:
    """It is the prior until the sign is first found, and it never points the other way."""
    ham_checked, spam_checked, ham_found, spam_found = counts
    if prior < 0:
        return 0.0 - weight_of(-prior, SignCounts(spam_checked, ham_checked, spam_found, ham_found))
    if not (ham_found or spam_found):
        return prior
    if ham_found > _BROKEN_RATE * (ham_checked + _BROKEN_SPARE):
        return 0.0
    # By Bayes' rule, the likelihood ratio is the odds of spam among the findings over those among all mail.
    odds_in_all = (spam_checked + 10) / (ham_checked + 10)
    p_ham = 1 / (1 + odds_in_all * math.exp(prior))
    m = min(_CONTRARY_FINDINGS / min(p_ham, 1 - p_ham), _MOST_M)
    odds_if_found = (spam_found + m * (1 - p_ham)) / (ham_found + m * p_ham)
    return min(max(math.log(odds_if_found / odds_in_all), 0.0), prior + _MOST_GAIN)


def weighed(findings: Sequence[Finding], counts_of: Callable[[Sign], SignCounts]) -> list[Finding]:
    """With their weights of today. In a family, the strongest each way counts in full."""
    weights = {each.sign: weight_of(each.sign.prior, counts_of(each.sign)) for each in findings if each.sign}
    families = set()
    for sign in sorted(weights, key=lambda each: -abs(weights[each])):
        if (family := (sign.family, sign.prior > 0)) in families:
            weights[sign] *= _REST_OF_FAMILY
        families.add(family)
    # A sign that a check found twice counts once.
    return [replace(each, weight=weights.pop(each.sign, 0.0)) if each.sign else each for each in findings]
