"""From the model's score and the checks' findings to one recipient's verdict, in four steps.

1. The findings' weights are added to the score, and the recipient's thresholds name the sum. One weak
   finding never makes that spam. Before training, only a strong finding gives a verdict.
2. Findings that settle or bound the verdict have their say, the strongest last.
3. The action follows: deliver, defer or reject.
4. The score that is shown is made to agree with the verdict, since clients compare it with the threshold.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from spamd.config.schema import PolicySettings
from spamd.core import Action, Finding, Kind, Reason, Verdict
from spamd.model.scoring import Assessment

_CERTAIN = 7.0
"""The least log-odds of a message that a finding settles."""
_MARGIN = 0.1
_WEAK_BELOW, _STRONG_FROM = 3.0, 5.0
_RANK = {reason: rank for rank, reason in enumerate(get_args(Reason))}


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def kind_of(score: float, policy: PolicySettings) -> Kind:
    if score >= log_odds(policy.threshold):
        return "spam"
    return "ham" if score < log_odds(policy.ham_threshold) else "unsure"


def hearsay_in(assessment: Assessment, policy: PolicySettings) -> float:
    """For `decide`. It is worked out only for mail that could be refused."""
    may_be_refused = policy.reject_threshold and assessment.score >= log_odds(policy.threshold)
    return assessment.hearsay() if may_be_refused else 0.0


def decide(
    identity: str,
    model_score: float,
    is_trained: bool,
    findings: Sequence[Finding],
    policy: PolicySettings,
    own_threshold: float | None = None,
    may_reject: bool = True,
    hearsay: float = 0.0,
) -> Verdict:
    """`own_threshold` is the recipient's, in place of the site's.

    `hearsay` is the part of `model_score` that does not count toward a rejection.
    """
    own = _with_threshold(policy, own_threshold) if own_threshold else policy
    by_model: Kind = kind_of(model_score, own) if is_trained else "unscored"
    kind, evidence, cause = by_model, model_score, ""
    if weighted := [finding for finding in findings if finding.weight]:
        kind, evidence, cause = (_with_model if is_trained else _without_model)(model_score, weighted, own)
    reason: Reason = "model" if kind == by_model else "checks"
    if own_threshold and not cause and kind not in ("unscored", kind_of(evidence, policy)):
        cause = "this user has a threshold of their own"
    firm = _firm_score(model_score - hearsay, weighted, policy) if is_trained else -math.inf
    refused_from = log_odds(policy.reject_threshold) if policy.reject_threshold else math.inf
    if is_trained and hearsay and firm < refused_from <= evidence:
        # A mail server may refuse by the score too, so that stays under the line.
        evidence = refused_from - _MARGIN
        cause = cause or "it is like spam, though too few lessons say so to refuse it"
    score = evidence

    decisive = None
    for finding in sorted([each for each in findings if each.allows], key=lambda each: -_RANK[each.reason]):
        if len(finding.allows) == 1:
            kind, score, decisive = finding.allows[0], _certain_score(evidence, finding, policy), finding
        elif _is_held_to_unsure(kind, finding):
            kind, score, decisive = "unsure", evidence, finding
    if decisive:
        reason, cause = decisive.reason, decisive.detail

    action: Action = "deliver"
    if decisive and not decisive.can_refuse:
        others = [finding for finding in findings if finding.can_refuse]
        plain = decide(identity, model_score, is_trained, others, policy, own_threshold, may_reject, hearsay)
        action = plain.action
    elif not policy.shadow:
        firm = _certain_score(firm, decisive, policy) if decisive else firm
        if kind == "spam" and may_reject and _calls_for_rejection(firm, findings, policy):
            action = "reject"
        elif "defer" in [finding.action for finding in findings]:
            action = "defer"

    shown = _nearest_score(score, kind, policy) if cause else score
    return Verdict(kind, shown, identity, None, reason, model_score, tuple(findings), cause, action)


def _with_model(score: float, findings: Sequence[Finding], policy: PolicySettings) -> tuple[Kind, float, str]:
    """The verdict, the sum, and the cause if the two differ."""
    total, against = score + _weight_of(findings), [each for each in findings if each.weight > 0]
    families = {each.sign.family if each.sign else each.name for each in against}
    is_one_weak = len(families) == 1 and all(map(_is_weak, against))
    if is_one_weak and total - _weight_of(against) < log_odds(policy.threshold) <= total:
        return "unsure", total, "one weak finding does not flag a message"
    return kind_of(total, policy), total, ""


def _without_model(
    score: float, findings: Sequence[Finding], policy: PolicySettings
) -> tuple[Kind, float, str]:
    total = _weight_of(findings)
    strong = list(filter(_is_strong, findings))
    if (kind := kind_of(total, policy)) in ["spam" if each.weight > 0 else "ham" for each in strong]:
        return kind, total, "the model is not trained yet, so the findings alone decide"
    return "unscored", score + total, ""


def _firm_score(score: float, findings: Sequence[Finding], policy: PolicySettings) -> float:
    """What counts toward a rejection. Forwarders fail checks too, so the model itself must say spam."""
    is_spam = score >= log_odds(policy.threshold)
    return score + _weight_of(
        [each for each in findings if each.weight < 0 or (is_spam and each.can_refuse and not _is_weak(each))]
    )


def _is_strong(finding: Finding) -> bool:
    """Before training only marks are counted, and people mark only mistakes. So the prior counts too."""
    prior = finding.sign.prior if finding.sign else 0
    return max(abs(finding.weight), abs(prior)) >= _STRONG_FROM and not _is_weak(finding)


def _is_weak(finding: Finding) -> bool:
    """What starts out weak stays so, whatever it learns."""
    return min(abs(finding.weight), abs(finding.sign.prior) if finding.sign else math.inf) < _WEAK_BELOW


def _weight_of(findings: Sequence[Finding]) -> float:
    return sum([finding.weight for finding in findings])


def _with_threshold(policy: PolicySettings, threshold: float) -> PolicySettings:
    return replace(policy, threshold=threshold, ham_threshold=min(policy.ham_threshold, threshold))


def _is_held_to_unsure(kind: Kind, finding: Finding) -> bool:
    """Unscored mail is delivered like ham, so a finding that allows ham leaves it alone."""
    return kind == "unsure" or ("ham" if kind == "unscored" else kind) not in finding.allows


def _calls_for_rejection(score: float, findings: Sequence[Finding], policy: PolicySettings) -> bool:
    if "reject" in [finding.action for finding in findings]:
        return True
    return policy.reject_threshold is not None and score >= log_odds(policy.reject_threshold)


def _certain_score(evidence: float, finding: Finding, policy: PolicySettings) -> float:
    if finding.allows == ("ham",):
        return min(evidence, -_CERTAIN, log_odds(policy.ham_threshold) - 1)
    if not finding.can_refuse:  # A mail server may refuse by the score too, so that stays as low as it can.
        return max(evidence, log_odds(policy.threshold) + _MARGIN)
    # The test string must be able to prove a rejection too.
    bar = (finding.reason == "test" and policy.reject_threshold) or policy.threshold
    return max(evidence, _CERTAIN, log_odds(bar))


def _nearest_score(score: float, kind: Kind, policy: PolicySettings) -> float:
    """The nearest that the site's thresholds call `kind`, also when it is shown to one decimal."""
    ham_below, spam_from = log_odds(policy.ham_threshold), log_odds(policy.threshold)
    if kind == kind_of(score, policy):
        return score
    if kind == "spam":
        return spam_from + _MARGIN
    if kind == "ham":
        return ham_below - _MARGIN
    if ham_below == spam_from:  # No score is unsure here, and it matters most that this one is not spam.
        return spam_from - _MARGIN
    margin = min(_MARGIN, (spam_from - ham_below) / 2)
    return min(max(score, ham_below + margin), spam_from - margin)
