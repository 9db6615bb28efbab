"""Explanations, samples, novelty and calibration."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import log_loss

from spamd.bayes import (
    BernoulliNB,
    Calibrator,
    CategoricalNB,
    GaussianNB,
    LogisticRegression,
    MixedNB,
    MultinomialNB,
)
from tests.support.textbook import TENNIS, split

KINDS = [BernoulliNB, MultinomialNB, CategoricalNB, GaussianNB, MixedNB]
X, Y = datasets.load_digits(return_X_y=True)


@pytest.mark.parametrize("kind", KINDS)
def test_an_explanation_adds_up_to_the_log_odds(kind):
    model = kind().fit(X, Y)
    rows = X[:5] if kind is MixedNB else sparse.csr_array(X[:5])
    for why, log_p in zip(model.explain(rows, top=3), model.predict_log_proba(X[:5]), strict=True):
        assert [why.runner_up, why.label] == log_p.argsort()[-2:].tolist()
        assert why.prior + sum(why.weights.values()) + why.remainder == approx(why.log_odds)
        assert why.log_odds == approx(log_p[why.label] - log_p[why.runner_up])
        assert len(why.weights) == 3


def test_a_data_frame_gives_its_names_types_and_gaps():
    rows, play = split(TENNIS)
    frame = pd.DataFrame(rows, columns=["outlook", "temperature", "humidity", "wind"]).astype("string")
    frame["court"] = pd.Categorical([1, 2] * 7)
    frame["hour"] = pd.array([None, *range(13)], dtype="Int64")
    frame.loc[3, "wind"] = pd.NA
    model = MixedNB().fit(frame, pd.Series(play))
    assert model.is_categorical_.tolist() == [True] * 5 + [False]
    assert model.categories_[3].tolist() == ["Light", "Strong"]
    assert set(model.explain(frame[:1])[0].weights) == set(frame) - {"hour"}
    assert MixedNB(categorical=list(frame)).fit(frame, play).is_categorical_.all()
    with pytest.raises(ValueError, match="not those fitted"):
        model.predict(frame[frame.columns[::-1]])


@pytest.mark.parametrize("kind", KINDS)
def test_samples_look_like_their_class_and_repeat_with_a_seed(kind):
    model = kind(**({"alpha": 0.01} if kind in KINDS[:3] else {})).fit(X, Y)
    rows, real = model.sample(3, 2000, random_state=0), X[Y == 3] > 0 if kind is BernoulliNB else X[Y == 3]
    assert rows.astype(float).mean(axis=0) == approx(real.mean(axis=0), abs=0.03 * real.max() + 0.01)
    assert np.array_equal(rows, model.sample(3, 2000, random_state=0))


def test_samples_have_the_names_and_length_asked_for():
    assert set(CategoricalNB(alpha=0).fit(*split(TENNIS)).sample("No", 99, 0)[:, 0]) == {"Sunny", "Rain"}
    assert MultinomialNB().fit(X, Y).sample(0, 2, length=7).sum(axis=1).tolist() == [7, 7]


@pytest.mark.parametrize("kind", KINDS)
def test_scrambled_digits_are_more_novel_than_real_ones(kind):
    model, scrambled = kind().fit(X[:1500], Y[:1500]), np.random.default_rng(0).permuted(X[1500:], axis=1)
    assert model.novelty(scrambled).min() > np.quantile(model.novelty(X[1500:]), 0.9)


def test_an_unseen_category_is_novel_and_a_long_text_is_not():
    unseen, usual = CategoricalNB().fit([["x"], ["x"], ["y"]], [0, 0, 1]).novelty([["z"], ["y"]])
    assert unseen > usual
    once, often = MultinomialNB().fit(X, Y).novelty([X[0], 50 * X[0]])
    assert often == approx(once, rel=0.01)


@pytest.mark.parametrize("y", [Y, Y % 2], ids=["ten classes", "two classes"])
def test_calibration_cures_overconfidence(y):
    scores = MultinomialNB().fit(X[::3], y[::3]).predict_log_proba(X)
    calibrated = Calibrator().fit(scores[1::3], y[1::3]).predict_proba(scores[2::3])
    assert log_loss(y[2::3], calibrated) < log_loss(y[2::3], np.exp(scores[2::3])) / 2


def test_the_calibrator_recovers_a_known_exaggeration():
    random = np.random.default_rng(0)
    honest = random.normal(0, 2, 20_000)
    y = random.random(len(honest)) < 1 / (1 + np.exp(-honest))
    calibrator = Calibrator().fit(10 * honest + 5, y)
    assert (calibrator.coef_[0, 0], calibrator.intercept_[0]) == approx((0.1, -0.5), rel=0.1)
    assert calibrator.predict_proba([np.inf, -np.inf])[:, 1].tolist() == [1, 0]


def test_separable_scores_do_not_calibrate_to_certainty():
    assert Calibrator().fit([-np.inf, -9, 9, np.inf], [0, 0, 1, 1]).predict_proba([9])[0, 1] == approx(0.75)


def test_logistic_regression_takes_many_classes():
    assert LogisticRegression(C=0.01).fit(X[::2], Y[::2]).score(X[1::2], Y[1::2]) > 0.93


def test_logistic_regression_copes_with_huge_repeated_features():
    rows = np.array([[1, 1], [2, 2], [3, 3], [4, 4]]) * 1e12
    assert LogisticRegression().fit(rows, [0, 0, 1, 1]).score(rows, [0, 0, 1, 1]) == 1
