import itertools
import math

import numpy as np
import pytest
from pytest import approx

from spamd.bayes import Belief, laplace_estimate, m_estimate, ml_estimate

COINS = Belief({"fair": 0.999, "two-headed": 0.001})
TOSS = {"H": {"fair": 0.5, "two-headed": 1}, "T": {"fair": 0.5, "two-headed": 0}}
THREE = Belief({"h1": 0.4, "h2": 0.3, "h3": 0.3})
SAYS = {"h1": "+", "h2": "-", "h3": "-"}


def test_after_a_positive_test_map_says_well_and_ml_says_sick():
    belief = Belief({"sick": 0.008, "well": 0.992}).update({"sick": 0.98, "well": 0.03})
    assert belief.joint == approx({"sick": 0.0078, "well": 0.0298}, abs=5e-5)
    assert belief.posterior["sick"] == approx(0.21, abs=5e-3)
    assert (belief.map, belief.ml) == ("well", "sick")


@pytest.mark.parametrize(("tosses", "odds"), [("HHTHT", math.inf), ("H" * 5, 31.2), ("H" * 10, 0.98)])
def test_posterior_odds_are_prior_odds_times_the_likelihood_ratio(tosses, odds):
    belief, pair = COINS.update(*(TOSS[toss] for toss in tosses)), ("fair", "two-headed")
    assert belief.odds(*pair) == approx(odds, rel=5e-3)
    assert belief.odds(*pair) == approx(COINS.odds(*pair) * belief.likelihood_ratio(*pair))


def test_updating_toss_by_toss_equals_updating_once():
    prior = belief = Belief({0.5: 0.75, 0.6: 0.25})
    assert prior.update(lambda p: p).evidence == approx(0.525)
    assert prior.update(lambda p: p).posterior == approx({0.5: 0.714, 0.6: 0.286}, abs=5e-4)
    for toss in range(100):
        belief = belief.update((lambda p: p) if toss < 70 else (lambda p: 1 - p))
    assert belief.posterior == approx(prior.update(lambda p: p**70 * (1 - p) ** 30).posterior)
    assert belief.posterior[0.6] > 0.99
    assert prior.posterior == approx({0.5: 0.75, 0.6: 0.25})


def test_long_evidence_does_not_underflow():
    belief = Belief("ab").update(*[{"a": 1e-9, "b": 1e-9}] * 500, {"a": 0.3, "b": 0.1})
    assert belief.posterior == approx({"a": 0.75, "b": 0.25})


def test_the_three_estimates():
    assert ml_estimate(3, 5) == 3 / 5
    assert laplace_estimate(3, 5, outcomes=3) == approx(4 / 8)
    assert m_estimate(3, 5, prior=0.2, m=10) == approx(5 / 15)


def test_brute_force_shares_the_posterior_among_the_consistent_hypotheses():
    points = list(itertools.product([0, 1], repeat=2))
    every_function = [dict(zip(points, out, strict=True)).get for out in itertools.product([0, 1], repeat=4)]
    posterior = Belief(every_function).learn([((0, 0), 0), ((1, 1), 1)]).posterior
    assert posterior == approx({h: 0.25 * ((h((0, 0)), h((1, 1))) == (0, 1)) for h in every_function})


def test_with_noise_a_wrong_label_does_not_rule_out_the_truth():
    above = {cut: lambda x, cut=cut: x > cut for cut in range(10)}
    examples = [(x, x > 4) for x in range(10)] + [(9, False)]
    assert Belief(above.values()).learn(examples, noise=0.1).map is above[4]


def test_the_optimal_answer_can_differ_from_the_map_hypothesis():
    assert SAYS[THREE.map] == "+"
    assert THREE.optimal(SAYS) == "-"
    assert THREE.vote(SAYS) == approx({"+": 0.4, "-": 0.6})
    assert THREE.vote(SAYS | {"h3": {"+": 0.5, "-": 0.5}})["+"] == approx(0.55)


def test_gibbs_answers_as_often_as_the_posterior_says_and_repeats_with_a_seed():
    random = np.random.default_rng(0)
    assert np.mean([THREE.gibbs(SAYS, random) == "+" for _ in range(4000)]) == approx(0.4, abs=0.02)
    assert len({THREE.gibbs(SAYS, 7) for _ in range(20)}) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Belief([]), "at least one"),
        (lambda: Belief({"a": 0.5, "b": 0.6}), "add up to 1"),
        (lambda: Belief([0.4, 0.3, 0.3]), "0.3 is listed twice"),
        (lambda: COINS.update([0.5, 1]), "a mapping or a function"),
        (lambda: Belief({"a": -1, "b": 2}), "0 or more"),
        (lambda: COINS.update({"fair": 0, "two-headed": 0}), "impossible under every"),
        (lambda: COINS.update({"fair": math.nan, "two-headed": 1}), "finite"),
        (lambda: COINS.update({"fair": 1}), "no likelihood is given"),
        (lambda: COINS.odds("fair", "bent"), "not one of"),
        (lambda: COINS.learn([(1, 1)]), "must be a function"),
        (lambda: ml_estimate(0, 0), "no trials"),
        (lambda: ml_estimate(4, 3), "cannot come from"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
