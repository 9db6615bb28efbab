"""Findings, users' thresholds and shadow mode."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from spamd.config.schema import ModelSettings, PolicySettings
from spamd.core import Finding
from spamd.scan import policy
from spamd.scan.policy import Rules
from tests.support.senders import configure, letter, ruling

TEST = Finding("test", ("spam",), "")
BLOCKED = Finding("blocked", ("spam",), "")
ALLOWED = Finding("allowed", ("ham",), "")
NAME = Finding("impersonation", ("unsure", "spam"), "")
REPLY = Finding("reply", ("ham",), "")
KNOWN = Finding("correspondent", ("unsure", "ham"), "")
probabilities = st.floats(0.000001, 0.999999)


def decide(score, *findings, is_trained=True, threshold=None, **settings):
    return policy.decide("", score, is_trained, Rules(findings, threshold), PolicySettings(**settings))[0]


@given(
    st.floats(-40, 40),
    st.lists(st.sampled_from([TEST, BLOCKED, ALLOWED, NAME, REPLY, KNOWN]), unique=True),
    st.lists(probabilities, min_size=3, max_size=3).map(sorted),
    st.none() | probabilities,
)
def test_the_score_always_agrees_with_the_verdict(score, findings, thresholds, own):
    settings = PolicySettings(thresholds[1], thresholds[0], thresholds[2])
    verdict, _ = policy.decide("", score, True, Rules(tuple(findings), own), settings)
    shown, required = policy.points(verdict, settings)
    is_spam = verdict.kind == "spam"
    assert (shown >= required) == (verdict.score >= policy.log_odds(settings.threshold)) == is_spam
    assert verdict.model_score == score and (is_spam or not policy.rejects(verdict, settings))
    if thresholds[1] - thresholds[0] > 0.001:
        assert policy.kind_of(verdict.score, settings) == verdict.kind


def test_a_finding_that_bounds_the_verdict_is_named_only_where_it_holds_it():
    def outcomes(*findings):
        verdicts = [decide(score, *findings) for score in (-9, 0, 9)] + [
            decide(0, *findings, is_trained=False)
        ]
        return [f"{each.kind} {each.reason}" for each in verdicts]

    assert outcomes(KNOWN) == ["ham model", "unsure correspondent", "unsure correspondent", "unscored model"]
    assert outcomes(NAME) == ["unsure impersonation"] * 2 + ["spam model", "unsure impersonation"]
    assert set(outcomes(NAME, REPLY)) == set(outcomes(KNOWN, NAME)) == {"unsure impersonation"}
    assert set(outcomes(NAME, ALLOWED)) == {"ham allowed"}


def test_a_users_threshold_is_theirs_alone(trained):
    # The flat slope brings every score near even odds.
    trained.settings = replace(trained.settings, model=ModelSettings(slope=0.1))
    configure(trained, PolicySettings(0.999999, 0.2, user_thresholds={"Ann@example.net": 0.5}))
    raw = letter("a@far.example")
    assert ruling(trained, raw, "ann+x@example.net") == ("spam", "model")
    assert ruling(trained, raw, "bob@example.net") == ("unsure", "model")


def test_a_low_threshold_of_ones_own_gets_nothing_refused_but_the_test_string_always_is():
    strict, lenient = PolicySettings(reject_threshold=0.9), PolicySettings(reject_threshold=0.999999)
    assert not policy.rejects(decide(1, threshold=0.6), strict)
    assert policy.rejects(decide(-9, TEST, reject_threshold=0.999999), lenient)


def test_shadow_mode_only_adds_our_own_headers():
    shadow = PolicySettings(reject_threshold=0.9, subject_prefix="[SPAM]", shadow=True)
    verdict = decide(20, BLOCKED)
    headers = dict(policy.verdict_headers(verdict, shadow))
    assert all(name.startswith("X-Spamd-") for name in headers) and headers["X-Spamd-Reason"] == "blocked"
    assert not (policy.rejects(verdict, shadow) or policy.subject_prefix(verdict, shadow))
