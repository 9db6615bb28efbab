"""From a score and findings to a verdict, and from that to headers, a subject prefix or a refusal."""

import math
from dataclasses import replace
from email.header import Header
from typing import NamedTuple, get_args

from spamd.config.schema import PolicySettings
from spamd.core import Finding, Kind, Reason, Verdict

REJECTION = "550 5.7.1 Message rejected as spam"
_CERTAIN = 7.0
"""The least log-odds of a message that a finding settles."""
_MARGIN = 0.1
_OWN_THRESHOLD = Finding("model", (), "this user has a threshold of their own")
_RANK = {reason: rank for rank, reason in enumerate(get_args(Reason))}


class Rules(NamedTuple):
    """What bears on one recipient's verdict beside the score."""

    findings: tuple[Finding, ...] = ()
    threshold: float | None = None
    """The recipient's own, in place of the site's."""


def log_odds(probability: float) -> float:
    return math.log(probability / (1 - probability))


def kind_of(score: float, policy: PolicySettings) -> Kind:
    if score >= log_odds(policy.threshold):
        return "spam"
    return "ham" if score < log_odds(policy.ham_threshold) else "unsure"


def for_recipient(policy: PolicySettings, rules: Rules) -> PolicySettings:
    """With the thresholds that hold for one recipient."""
    if not rules.threshold:
        return policy
    return replace(
        policy, threshold=rules.threshold, ham_threshold=min(policy.ham_threshold, rules.threshold)
    )


def decide(
    identity: str, model_score: float, is_trained: bool, rules: Rules, policy: PolicySettings
) -> tuple[Verdict, Finding | None]:
    """The verdict, and the finding that it rests on.

    Clients compare the score with the site's threshold, so the score moves until it agrees with the verdict.
    """
    kind: Kind = kind_of(model_score, for_recipient(policy, rules)) if is_trained else "unscored"
    score, decisive = model_score, None
    if rules.threshold and is_trained and kind != kind_of(model_score, policy):
        score, decisive = _nearest_score(model_score, kind, policy), _OWN_THRESHOLD
    # The weakest finding goes first, so that a stronger one has the last word.
    for finding in sorted(rules.findings, key=lambda finding: -_RANK[finding.reason]):
        if len(finding.allows) == 1:
            kind, decisive = finding.allows[0], finding
            score = _certain_score(model_score, finding, policy)
        elif kind not in finding.allows or kind == "unsure":
            if kind == "unscored" and "ham" in finding.allows:
                continue
            kind, score, decisive = "unsure", _nearest_score(model_score, "unsure", policy), finding
    reason = decisive.reason if decisive else "model"
    return Verdict(kind, score, identity, None, reason, model_score), decisive


def _certain_score(model_score: float, finding: Finding, policy: PolicySettings) -> float:
    if finding.allows == ("ham",):
        return min(model_score, -_CERTAIN, log_odds(policy.ham_threshold) - 1)
    # The test string must be able to prove a refusal too.
    bar = (finding.reason == "test" and policy.reject_threshold) or policy.threshold
    return max(model_score, _CERTAIN, log_odds(bar))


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


def points(verdict: Verdict, policy: PolicySettings) -> tuple[float, float]:
    """The score and the required score to one decimal, rounded so that only spam reaches the mark."""
    required = round(log_odds(policy.threshold), 1)
    shown = 0.0 if verdict.kind == "unscored" else round(verdict.score, 1)
    if verdict.kind != "spam":
        shown = min(shown, round(required - 0.1, 1))
    return shown + 0.0, required + 0.0


def rejects(verdict: Verdict, policy: PolicySettings) -> bool:
    limit = policy.reject_threshold
    if limit is None or policy.shadow or verdict.kind != "spam":
        return False
    # A user's low threshold raises the score, which must not get their mail refused.
    score = verdict.model_score if verdict.reason == "model" else verdict.score
    return score >= log_odds(limit)


def subject_prefix(verdict: Verdict, policy: PolicySettings) -> str:
    return policy.subject_prefix if verdict.kind == "spam" and not policy.shadow else ""


def verdict_headers(verdict: Verdict, policy: PolicySettings) -> list[tuple[str, str]]:
    """Our headers, top first. Values are ASCII. In shadow mode the other filter keeps X-Spam-*."""
    headers = []
    if not policy.shadow:
        is_spam = verdict.kind == "spam"
        score, required = points(verdict, policy)
        headers += [
            ("X-Spam-Flag", "YES" if is_spam else "NO"),
            ("X-Spam-Status", f"{'Yes' if is_spam else 'No'}, score={score:.1f} required={required:.1f}"),
        ]
    headers.append(("X-Spamd-Verdict", verdict.kind))
    if verdict.probability is not None:
        headers.append(("X-Spamd-Probability", f"{verdict.probability:.6f}"))
    headers += [("X-Spamd-Id", verdict.identity), ("X-Spamd-Reason", verdict.reason)]
    if prefix := subject_prefix(verdict, policy).strip():
        headers.append(("X-Spamd-Subject-Prefix", _ascii(prefix)))
    return headers


def _ascii(text: str) -> str:
    return text if text.isascii() else Header(text, "utf-8").encode(maxlinelen=900)
