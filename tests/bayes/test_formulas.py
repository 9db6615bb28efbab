"""The models against textbook figures, and against the same formulas written slowly."""

import math

import numpy as np
import pytest
from pytest import approx

from spamd.bayes import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB, likelihood
from tests.support.textbook import PEOPLE, TENNIS, split

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.poisson(0.8, (30, 6)), np.arange(30) % 3


def joint(model, row):
    return np.exp(model.predict_joint_log_proba([row])[0])


@pytest.mark.parametrize("kind", [CategoricalNB, MixedNB])
def test_no_tennis_on_a_cool_windy_sunny_day(kind):
    model, day = kind(alpha=0).fit(*split(TENNIS)), ["Sunny", "Cool", "High", "Strong"]
    assert model.classes_.tolist() == ["No", "Yes"]
    assert joint(model, day) == approx([0.0206, 0.0053], abs=5e-5)
    assert model.predict_proba([day])[0, 0] == approx(0.795, abs=5e-4)


@pytest.mark.parametrize(("ddof", "female", "male"), [(1, 5.378e-4, 6.197e-9), (0, 4.506e-4, 6.958e-11)])
def test_six_feet_130_pounds_and_size_8_is_female(ddof, female, male):
    model = GaussianNB(ddof=ddof).fit(*split(PEOPLE, float))
    assert joint(model, [6, 130, 8]) == approx([female, male], rel=2e-4, abs=0)
    assert model.predict([[6, 130, 8]]) == ["female"]


def test_multinomial_is_occurrences_plus_one_over_words_plus_vocabulary():
    def slow(row, label):
        own = X[label == Y]
        return math.prod(((own[:, j].sum() + 1) / (own.sum() + 6)) ** n for j, n in enumerate(row)) / 3

    for row in X:
        assert joint(MultinomialNB().fit(X, Y), row) == approx(
            [slow(row, k) for k in range(3)], abs=0, rel=1e-9
        )


def test_bernoulli_counts_absent_words():
    def slow(row, label):
        p = ((X[label == Y] > 0).sum(axis=0) + 1) / (10 + 2)
        return math.prod(p[j] if n else 1 - p[j] for j, n in enumerate(row)) / 3

    for row in [*X, [0] * 6]:
        assert joint(BernoulliNB().fit(X, Y), row) == approx(
            [slow(row, k) for k in range(3)], abs=0, rel=1e-9
        )


def test_the_first_order_absent_total_is_close_for_rare_features():
    p = np.full(1000, 1e-3)
    assert likelihood.bernoulli_absent_total(p.sum()) == approx(
        likelihood.bernoulli_absent(p).sum(), rel=1e-3
    )


def test_a_mixed_table_multiplies_the_two_models():
    words = np.array(["a", "b", "c", "d", "e", "f"], dtype=object)[X[:, :2]]
    table = np.column_stack([words[:, 0], X[:, 2:], words[:, 1]])
    model = MixedNB().fit(table, Y)
    apart = GaussianNB().fit(X[:, 2:], Y).predict_joint_log_proba(X[:, 2:])
    apart += CategoricalNB().fit(words, Y).predict_joint_log_proba(words) - math.log(1 / 3)
    assert model.is_categorical_.tolist() == [True, False, False, False, False, True]
    assert model.predict_joint_log_proba(table) == approx(apart)


@pytest.mark.parametrize(
    ("model", "encode"),
    [
        (MultinomialNB(), lambda model: X),
        (BernoulliNB(), lambda model: X > 0),
        (GaussianNB(shared_variance=True), lambda model: X),
        (CategoricalNB(), lambda model: np.hstack([X[:, [j]] == c for j, c in enumerate(model.categories_)])),
    ],
    ids=["multinomial", "bernoulli", "gaussian", "categorical"],
)
def test_two_classes_are_a_linear_separator(model, encode):
    w0, w = model.fit(X, Y == 0).linear_weights()
    assert 1 / (1 + np.exp(-w0 - encode(model) @ w)) == approx(model.predict_proba(X)[:, 1])
