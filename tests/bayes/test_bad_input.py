import numpy as np
import pytest
from pytest import approx
from scipy import sparse

from spamd.bayes import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB, NotFittedError

KINDS = [BernoulliNB, MultinomialNB, CategoricalNB, GaussianNB, MixedNB]
X, Y = [[1, 0, 2], [2, 0, 1], [0, 3, 0], [0, 1, 1]], ["a", "a", "b", "b"]
pytestmark = pytest.mark.filterwarnings("error")


def assert_refused(model, call, message):
    before = model.predict_joint_log_proba(X)
    with pytest.raises(ValueError, match=message):
        call(model)
    assert np.array_equal(model.predict_joint_log_proba(X), before)
    assert model.class_count_.tolist() == [2, 2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.partial_fit([[1, 2]], ["a"]), "X has 2 features"),
        (lambda m: m.predict([1, 2, 3]), "must be 2-D"),
        (lambda m: m.fit([[1, 2], [3]], [0, 1]), "differ in length"),
        (lambda m: m.fit([[1], [2]], [0]), "one label for each"),
        (lambda m: m.score(X, [0, 0, 1, 1]), "mix strings and numbers"),
        (lambda m: m.score(X, ["a", "a", "b", None]), "missing label"),
        (lambda m: type(m)().partial_fit(X, Y, classes=["a", "b", 1]), "mix strings and numbers"),
        (lambda m: m.fit(np.zeros((0, 3)), []), "0 sample"),
        (lambda m: m.fit([[1], [np.inf]], [0, 1]), r"X\[1, 0\] is inf"),
        (lambda m: m.fit([[1], [2]], [0, np.nan]), "missing label"),
        (lambda m: m.fit([[1], [2]], ["a", None]), "missing label"),
        (lambda m: m.fit([[1], [2]], ["a", 1]), "mix strings and numbers"),
        (lambda m: m.partial_fit(X, ["a", "a", "b", "z"]), "'z' is not among the classes"),
        (lambda m: m.partial_fit(X, Y, classes=2), "list of labels"),
        (lambda m: m.partial_fit(X, Y, classes=["a", "z"]), "differs from the first"),
        (lambda m: m.partial_fit(X, Y, sample_weight=[1, 1, 1, -1]), "not negative"),
        (lambda m: m.partial_fit(X, Y, sample_weight=[1, 1, 1, np.nan]), "finite"),
        (lambda m: m.partial_fit(X, Y, sample_weight=[1]), "for each row"),
        (lambda m: m.unlearn(X + X, Y + Y), "never learned"),
        (lambda m: m.unlearn([X[0], [9, 9, 9]], ["a", "b"]), "never learned"),
        (lambda m: m.unlearn([[0, 0, 0]] * 2, ["a", "a"]), "never learned"),
        (lambda m: m.merge(type(m)().fit([[1]], ["a"])), "3 features with 1"),
        (lambda m: m.merge(type(m)().fit(X, [1, 1, 2, 2])), "mix strings and numbers"),
        (lambda m: m.merge("model"), "cannot merge"),
        (lambda m: m.sample("z"), "not among the classes"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(kind, call, message):
    assert_refused(kind().fit(X, Y), call, message)


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        (MultinomialNB, np.nan, "missing values"),
        (BernoulliNB, np.nan, "missing values"),
        (MultinomialNB, -1, "Negative"),
        (MultinomialNB, 1e300, "below"),
        (CategoricalNB, -1, "Negative"),
        (CategoricalNB, 1e12, "pass strings"),
        (GaussianNB, 1e200, "below"),
    ],
)
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit", "unlearn"])
def test_a_forbidden_value_is_located(kind, value, message, form, method):
    rows = form([X[0], [0, 1, value]])
    assert_refused(kind().fit(X, Y), lambda m: getattr(m, method)(rows, ["a", "b"]), rf"X\[1, 2\].*{message}")


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        (MultinomialNB, {"alpha": -1}),
        (MultinomialNB, {"alpha": [1, 2]}),
        (MultinomialNB, {"alpha": None}),
        (BernoulliNB, {"class_prior": [1]}),
        (BernoulliNB, {"binarize": None}),
        (CategoricalNB, {"min_categories": 1.5}),
        (GaussianNB, {"priors": [0.5, 0.6]}),
        (GaussianNB, {"var_smoothing": "much"}),
        (MixedNB, {"categorical": [7]}),
    ],
)
def test_a_bad_parameter_is_named(kind, params):
    assert_refused(kind().fit(X, Y), lambda m: m.set_params(**params).fit(X, Y), next(iter(params)))


@pytest.mark.parametrize("kind", [MultinomialNB, GaussianNB, MixedNB])
def test_text_among_numbers_is_located(kind):
    assert_refused(kind().fit(X, Y), lambda m: m.predict([[1, "two", 3]]), r"X\[0, 1\] is two")


@pytest.mark.parametrize("kind", KINDS)
def test_an_unfitted_model_says_so(kind, tmp_path):
    model = kind()
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(X, Y)
    for method, *args in [
        ("predict", X),
        ("explain", X),
        ("novelty", X),
        ("unlearn", X, Y),
        ("sample", "a"),
        ("merge", kind().fit(X, Y)),
        ("save", tmp_path / "model"),
        ("linear_weights",),
    ]:
        with pytest.raises(NotFittedError, match="call fit first"):
            getattr(model, method)(*args)


@pytest.mark.parametrize("kind", [BernoulliNB, MultinomialNB, CategoricalNB])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_without_smoothing_zero_is_exact_and_the_impossible_is_refused(kind, form):
    model = kind(alpha=0).fit([[1, 0], [0, 1]], ["a", "b"])
    assert model.predict_proba(form([[1, 0], [0, 1]])).tolist() == [[1, 0], [0, 1]]
    assert model.novelty(form([[1, 1]])) == [np.inf]
    with pytest.raises(ValueError, match="row 1 of X is impossible under every class"):
        model.predict(form([[1, 0], [1, 1]]))


@pytest.mark.parametrize(
    "model", [*(kind() for kind in KINDS), *(kind(alpha=0) for kind in KINDS[:3])], ids=repr
)
def test_a_class_with_no_rows_has_no_probability(model):
    assert model.partial_fit(X[:2], Y[:2], classes=["a", "b"]).predict_proba(X[:1]).tolist() == [[1, 0]]


@pytest.mark.parametrize("params", [{}, {"var_smoothing": 0}, {"ddof": 1}])
def test_zero_variance_works(params):
    assert GaussianNB(**params).fit([[1], [2]], [0, 1]).predict([[1.1], [1.9]]).tolist() == [0, 1]
    constant = GaussianNB(**params).fit([[0.1]] * 4, [0, 1, 1, 1])
    assert constant.predict_proba([[0.1], [7e3]]) == approx(np.array([[0.25, 0.75]] * 2), abs=1e-6)


def test_a_constant_column_stays_constant_in_many_rows():
    model = GaussianNB().fit(np.full((3000, 2), 0.1), np.arange(3000) % 3 == 0)
    assert model.predict_proba([[0.1, 0.1]])[0] == approx([2 / 3, 1 / 3])


def test_in_a_table_a_column_of_large_numbers_does_not_flatten_the_others():
    model = MixedNB().fit([[0.1, 1e9], [0.2, 9e9], [0.8, 1e9], [0.9, 9e9]], Y)
    assert model.predict_proba([[0.15, 5e9]])[0, 0] > 0.999


def test_a_wild_value_in_a_constant_column_does_not_drown_the_others():
    model = GaussianNB().fit([[0, 5], [1, 5], [2, 5], [3, 5]], Y)
    assert model.predict_proba([[1.4, 1e6]]) == approx(model.predict_proba([[1.4, 5]]))


@pytest.mark.parametrize("value", [None, np.nan, "", "new", 99])
def test_a_missing_or_unseen_category_says_nothing(value):
    model = CategoricalNB(alpha=0).fit([["x", "p"], ["x", "q"], ["y", "q"], ["x", "q"]], Y)
    assert model.predict_proba([["x", value]])[0] == approx([2 / 3, 1 / 3])


def test_a_missing_measurement_is_left_out_of_learning_and_predicting():
    model = GaussianNB().fit([[1, 2], [3, np.nan], [5, 4], [7, None], [9, 8], [11, 9]], [0, 0, 0, 1, 1, 1])
    assert model.theta_.tolist() == [[3, 3], [9, 8.5]]
    alone = GaussianNB().fit([[1], [3], [5], [7], [9], [11]], [0, 0, 0, 1, 1, 1])
    assert model.predict_proba([[5, np.nan]]) == approx(alone.predict_proba([[5]]))


def test_a_mask_of_the_wrong_length_is_not_read_as_indexes():
    with pytest.raises(ValueError, match="mask of 2 columns, but X has 3"):
        MixedNB(categorical=[True, False]).fit(X, Y)


def test_a_failed_save_names_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError) as failure:
        GaussianNB().fit(X, Y).save(tmp_path / "absent" / "model")
    assert failure.value.filename == str(tmp_path / "absent" / "model")
