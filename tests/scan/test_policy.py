"""Findings, users' thresholds and shadow mode."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from spamd.config.schema import ModelSettings, PolicySettings
from spamd.core import Finding
from spamd.scan import policy
from spamd.scan.treatment import points, subject_prefix, verdict_headers
from tests.support.senders import configure, letter, ruling

TEST = Finding.settling("test", "spam", "it is a test")
BLOCKED = Finding.settling("blocked", "spam", "it is blocked")
ALLOWED = Finding.settling("allowed", "ham", "it is allowed")
NAME = Finding("name", "it borrows a name", reason="impersonation", allows=("unsure", "spam"))
REPLY = Finding.settling("reply", "ham", "it is a reply")
KNOWN = Finding("known", "its sender is known", reason="correspondent", allows=("unsure", "ham"))
LISTED = Finding("listed", "its client is listed", weight=5)
probabilities = st.floats(0.000001, 0.999999)


def decide(score, *findings, is_trained=True, threshold=None, **settings):
    return policy.decide("", score, is_trained, findings, PolicySettings(**settings), threshold)


@given(
    st.floats(-40, 40),
    st.lists(st.sampled_from([TEST, BLOCKED, ALLOWED, NAME, REPLY, KNOWN, LISTED]), unique=True),
    st.lists(probabilities, min_size=3, max_size=3).map(sorted),
    st.none() | probabilities,
)
def test_the_score_always_agrees_with_the_verdict(score, findings, thresholds, own):
    settings = PolicySettings(thresholds[1], thresholds[0], thresholds[2])
    verdict = policy.decide("", score, True, findings, settings, own)
    shown, required = points(verdict, settings)
    is_spam = verdict.kind == "spam"
    assert (shown >= required) == (verdict.score >= policy.log_odds(settings.threshold)) == is_spam
    assert verdict.model_score == score and (is_spam or verdict.action == "deliver")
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
    assert decide(1, threshold=0.6, reject_threshold=0.9).action == "deliver"
    assert decide(-9, TEST, reject_threshold=0.999999).action == "reject"


def test_only_scored_spam_above_an_opted_in_threshold_is_rejected():
    assert [decide(score, reject_threshold=0.999).action for score in (7, 6)] == ["reject", "deliver"]
    assert decide(9, is_trained=False, reject_threshold=0.999).action == "deliver"
    assert decide(99).action == "deliver"


def test_hearsay_flags_mail_but_gets_none_refused_even_with_a_finding():
    def outcome(score, hearsay, *findings):
        settings = PolicySettings(reject_threshold=0.999)
        verdict = policy.decide("", score, True, findings, settings, hearsay=hearsay)
        return verdict.kind, verdict.action, verdict.score >= policy.log_odds(0.999)

    assert outcome(20, 19) == outcome(20, 19, LISTED) == outcome(20, 14) == ("spam", "deliver", False)
    assert outcome(20, 13) == outcome(20, 14, LISTED) == outcome(20, 19, BLOCKED) == ("spam", "reject", True)


def test_hearsay_changes_nothing_before_training():
    settings = PolicySettings(reject_threshold=0.999)
    assert policy.decide("", 9, False, [], settings, hearsay=5) == policy.decide("", 9, False, [], settings)


def test_a_weight_is_added_to_the_score_and_is_the_reason_only_where_it_changes_the_verdict():
    turned, agreed = decide(-1, LISTED), decide(9, LISTED)
    assert (turned.kind, turned.reason, turned.score, turned.model_score) == ("spam", "checks", 4, -1)
    assert (agreed.kind, agreed.reason, agreed.score) == ("spam", "model", 14)


def test_a_finding_that_asks_for_rejection_gives_way_to_a_stronger_one_that_wants_the_message():
    unwanted = Finding("name", "it borrows a name", reason="impersonation", allows=("spam",), action="reject")
    assert decide(-9, unwanted).action == "reject"
    assert decide(-9, unwanted, ALLOWED).action == "deliver"


def test_shadow_mode_only_adds_our_own_headers():
    shadow = PolicySettings(reject_threshold=0.9, subject_prefix="[SPAM]", shadow=True)
    verdict = policy.decide("", 20, True, [BLOCKED, Finding("away", "", action="defer")], shadow)
    headers = dict(verdict_headers(verdict, shadow))
    assert all(name.startswith("X-Spamd-") for name in headers) and headers["X-Spamd-Reason"] == "blocked"
    assert verdict.action == "deliver" and not subject_prefix(verdict, shadow)
