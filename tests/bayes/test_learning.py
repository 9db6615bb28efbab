"""Seeded properties: however rows arrive and leave, the model is that of the rows that remain."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from spamd.bayes import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB, NotFittedError

N = 40
CLASSES = ["a", "b", "c"]


def counts(random):
    return random.poisson(0.7, (N, 5)).astype(float)


def with_gaps(X, random):
    return np.where(random.random(X.shape) < 0.15, np.nan, X)


def measurements(random):
    X = with_gaps(random.normal(random.choice([0, 1000], 5), 3, (N, 5)), random)
    return np.column_stack([X, np.full(N, 0.1), random.random(N) < 0.1])


def names(random):
    return np.array([None, *"pqrstuvwxyz"], dtype=object)[random.poisson(2, (N, 3)).clip(max=11)]


CASES = {
    "multinomial": (MultinomialNB, counts),
    "bernoulli": (BernoulliNB, counts),
    "codes": (CategoricalNB, lambda random: with_gaps(counts(random), random)),
    "gaussian": (GaussianNB, measurements),
    "names": (CategoricalNB, names),
    "mixed": (lambda: MixedNB(categorical=[0, 1, 2]), lambda r: np.hstack([names(r), measurements(r)])),
}
NUMERIC = list(CASES)[:4]


@pytest.fixture(params=[*CASES, *(f"sparse {name}" for name in NUMERIC)])
def stories(request):
    """For each of several seeds: a kind of model, X, y, weights, and the rows dealt into batches."""
    kind, make = CASES[request.param.removeprefix("sparse ")]

    def story(seed):
        random = np.random.default_rng(seed)
        X, y = make(random), np.array(CLASSES)[np.r_[0:3, random.integers(3, size=N - 3)]]
        weights = random.random(N) * 3 if seed % 2 else np.ones(N)
        batches = np.split(np.arange(N), np.unique(random.integers(3, N, 12)))
        return kind, sparse.csr_array(X) if "sparse" in request.param else X, y, weights, batches

    return map(story, range(12))


def assert_same(model, expected, X):
    # Where a variance is only the smoothing, rounding is magnified a billion times.
    assert_allclose(model.predict_joint_log_proba(X), expected.predict_joint_log_proba(X), 1e-7, 1e-7)


def test_batch_equals_incremental(stories):
    for kind, X, y, weights, batches in stories:
        model = kind()
        for rows in reversed(batches):
            model.partial_fit(X[rows], y[rows], CLASSES, weights[rows])
        assert_same(model, kind().fit(X, y, weights), X)


def test_unlearn_undoes_partial_fit_down_to_nothing(stories):
    for kind, X, y, weights, batches in stories:
        model = kind().fit(X, y, weights)
        for rows in reversed(batches[1:]):
            model.unlearn(X[rows], y[rows], weights[rows])
            kept = slice(rows[0])
            assert_same(model, kind().fit(X[kept], y[kept], weights[kept]), X)
        model.unlearn(X[batches[0]], y[batches[0]], weights[batches[0]])
        with pytest.raises(NotFittedError, match="no rows"):
            model.predict(X)
        assert_same(model.partial_fit(X, y, sample_weight=weights), kind().fit(X, y, weights), X)


def test_merging_equals_learning_together_even_with_other_classes(stories):
    for kind, X, y, weights, _ in stories:
        here = (y == "a") | ((y == "b") & (np.arange(N) % 2 == 0))
        one, other = (kind().fit(X[rows], y[rows], weights[rows]) for rows in (~here, here))
        before = one.predict_log_proba(X)
        assert_same(one.merge(other), kind().fit(X, y, weights), X)
        assert np.array_equal(one.predict_log_proba(X), before)


def test_one_row_scores_as_it_does_in_a_batch_and_the_same_each_time(stories):
    for kind, X, y, weights, _ in stories:
        model = kind().fit(X, y, weights)
        first = model.predict_joint_log_proba(X[3:4])
        assert np.array_equal(first, model.predict_joint_log_proba(X[3:4]))
        assert_allclose(first, model.predict_joint_log_proba(X)[3:4])


@pytest.mark.parametrize("name", NUMERIC)
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.lil_array])
@pytest.mark.parametrize("copies", [1, 30])
def test_sparse_equals_dense(name, form, copies):
    kind, make = CASES[name]
    X, y = np.tile(make(np.random.default_rng(0)), (copies, 1)), np.arange(N * copies) % 4
    model, dense = kind().fit(form(X), y), kind().fit(X, y)
    assert_allclose(model.predict_log_proba(form(X)), dense.predict_log_proba(X), 1e-9, 1e-9)
    assert_allclose(model.novelty(form(X)), dense.novelty(X))


@pytest.mark.parametrize("name", NUMERIC)
def test_a_cell_stored_twice_means_the_sum(name):
    X = sparse.csr_array(([1, 1, 1, 2, 1], [1, 0, 1, 2, 0], [0, 3, 4, 5]), shape=(3, 3))
    model = CASES[name][0]().fit(X, [0, 1, 0])
    assert_same(model, CASES[name][0]().fit(X.toarray(), [0, 1, 0]), X)
    assert X.indices.tolist() == [1, 0, 1, 2, 0]


@pytest.mark.parametrize("name", NUMERIC)
def test_sparse_input_is_never_made_dense(name):
    X, y = sparse.eye_array(5000, 50_000, format="csr"), np.arange(5000) % 2
    tracemalloc.start()
    try:
        assert CASES[name][0]().fit(X, y).unlearn(X[:9], y[:9]).score(X[9:], y[9:]) == 1
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_double_weight_can_leave_as_two_rows():
    X, y = [[1.0], [2.0], [4.0], [9.0], [50.0]], [0, 0, 1, 1, 1]
    model = GaussianNB().fit(X, y, [1, 1, 1, 1, 2]).unlearn(X[4:], [1]).unlearn(X[4:], [1])
    assert_same(model, GaussianNB().fit(X[:4], y[:4]), X)


def test_a_wild_outlier_leaves_exactly_if_it_came_last_and_otherwise_with_a_warning():
    X, y = [[1.0], [2.0], [4.0], [9.0]], [0, 0, 1, 1]
    model = GaussianNB().fit(X, y).partial_fit([[1e12]], [0]).unlearn([[1e12]], [0])
    assert np.array_equal(model.predict_proba(X), GaussianNB().fit(X, y).predict_proba(X))
    with pytest.warns(RuntimeWarning, match="fit again"):
        model.fit([*X, [1e12]], [*y, 0]).unlearn([[1e12]], [0])
