import numpy as np
import pytest
from sklearn import metrics

from spamd.cli.evaluation import measures
from spamd.cli.evaluation.measures import recalibrate
from spamd.cli.evaluation.replay import Regime, Trial
from spamd.cli.evaluation.summary import Suggestion, summarise
from spamd.config.schema import ModelSettings, Settings
from spamd.core import Label
from spamd.scan.policy import kind_of

CHANCE = np.random.default_rng(1)
HAM, SPAM = CHANCE.normal(-2, 2, 3000).round(1), CHANCE.normal(2, 2, 1000).round(1)
TRUTH, SCORES = np.repeat([0, 1], [3000, 1000]), np.concatenate([HAM, SPAM])


def test_the_measures_agree_with_scikit_learn_on_tied_scores():
    lost, caught, _ = metrics.roc_curve(TRUTH, SCORES, drop_intermediate=False)
    assert measures.roc_complement(HAM, SPAM) == pytest.approx(1 - metrics.roc_auc_score(TRUTH, SCORES))
    assert measures.log_loss(HAM, SPAM) == pytest.approx(metrics.log_loss(TRUTH, 1 / (1 + np.exp(-SCORES))))
    np.testing.assert_allclose(measures.trade_off(HAM, SPAM), [lost, 1 - caught], atol=1e-12)
    for share in (0, 0.001, 0.01):
        assert measures.spam_missed(HAM, SPAM, share) == pytest.approx(1 - caught[lost <= share].max())


def test_the_interval_is_as_wide_as_delongs():
    outranks = (HAM[:, None] > SPAM) + 0.5 * (HAM[:, None] == SPAM)
    error = np.sqrt(outranks.mean(axis=1).var() / len(HAM) + outranks.mean(axis=0).var() / len(SPAM))
    expected = outranks.mean() + np.array([-1.96, 1.96]) * error
    np.testing.assert_allclose(measures.roc_complement_interval(HAM, SPAM), expected, atol=0.25 * error)


def test_calibration_error_weighs_each_bin_by_its_messages():
    at_three_quarters = np.log(3)
    ham, spam = np.array([at_three_quarters] * 2), np.array([at_three_quarters] * 2 + [1e9] * 4)
    assert measures.calibration_error(ham, spam) == pytest.approx(0.25 * 4 / 8)


def summary_of(ham, spam, unscored=()):
    settings = Settings()
    trials = [Trial(Label.HAM, "unscored", score, {"bernoulli": -score}, True) for score in unscored]
    for label, scores in zip(Label, (ham, spam), strict=True):
        trials += [Trial(label, kind_of(s, settings.policy), s, {"bernoulli": -s}, True) for s in scores]
    return summarise(trials, settings, Regime())


def test_ranking_covers_all_mail_and_the_rest_only_scored_mail():
    summary = summary_of(ham=[-9, -9, 0, 8], spam=[9, 9, 9, 9], unscored=[20])
    blend = summary.models["blend"]
    assert blend.one_minus_roca_percent == pytest.approx(20)
    assert blend.confusion["ham"] == {"ham": 2, "unsure": 1, "spam": 1, "unscored": 1}
    assert (blend.ham_flagged_percent, blend.spam_flagged_percent, blend.unsure_percent) == (25, 100, 12.5)
    assert summary.models["bernoulli"].one_minus_roca_percent == pytest.approx(80)


@pytest.mark.parametrize(
    ("ham", "expected"),
    [
        ([-9] * 999 + [9], Suggestion(0.5, 0.1, 100)),
        ([-9] * 998 + [4, 4], Suggestion(0.99, 0, 50)),
        ([-9] * 998 + [7, 7], Suggestion(0.9995, 0, 50)),
        ([-9] * 100, Suggestion(0.9, 0, 50)),
    ],
    ids=["lower", "higher", "no higher than needed", "too little ham to go lower"],
)
def test_the_suggested_threshold_loses_at_most_one_ham_in_a_thousand(ham, expected):
    assert summary_of(ham, spam=[1, 9]).suggestion == expected


def trials_with(distort, count=8000):
    """Labels drawn from true log-odds, and scores that are those log-odds distorted."""
    chance = np.random.default_rng(2)
    truth = chance.normal(0, 4, count)
    labels = chance.random(count) < 1 / (1 + np.exp(-truth))
    return [Trial(Label(int(y)), "unsure", distort(x), {}, True) for x, y in zip(truth, labels, strict=True)]


def test_recalibration_undoes_a_distortion_whatever_is_set_now():
    fit = recalibrate(trials_with(lambda x: (x + 3) / 2), ModelSettings())
    assert (fit.slope, fit.intercept) == pytest.approx((2, -3), abs=0.15)
    again = recalibrate(trials_with(lambda x: 0.5 * (x + 3) / 2 + 1), ModelSettings(slope=0.5, intercept=1))
    assert (again.slope, again.intercept) == (fit.slope, fit.intercept)


@pytest.mark.parametrize(
    ("distort", "count"),
    [(lambda x: x, 8000), (lambda x: x + 3, 300), (lambda x: -x, 8000), (lambda x: x, 0)],
    ids=["honest already", "too little mail", "no setting could hold it", "no mail"],
)
def test_recalibration_is_not_suggested_without_good_reason(distort, count):
    assert recalibrate(trials_with(distort, count), ModelSettings()) is None


@pytest.mark.parametrize(
    ("feedback", "ham", "spam"),
    [
        ("all", "ham unsure spam unscored", "ham unsure spam unscored"),
        ("errors", "spam unscored", "ham unsure unscored"),
        ("unsure", "unsure spam unscored", "ham unsure unscored"),
    ],
)
def test_which_verdicts_are_taught(feedback, ham, spam):
    kinds = ["ham", "unsure", "spam", "unscored"]
    for label, taught in zip(Label, (ham, spam), strict=True):
        assert [kind for kind in kinds if Regime(feedback).teaches(kind, label)] == taught.split()


def test_wrong_labels_are_a_seeded_share():
    def spoiled(seed):
        regime = Regime(wrong_labels=0.03, seed=seed)
        return [position for position in range(5000) if regime.label_taught(Label.HAM, position)]

    assert spoiled(1) == spoiled(1) != spoiled(2)
    assert 110 < len(spoiled(1)) < 190
