import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets, linear_model, naive_bayes
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from spamd import bayes
from tests.support.corpora import corpus

NAMES = ["BernoulliNB", "MultinomialNB", "CategoricalNB", "GaussianNB"]
FITTED = [
    "class_count_",
    "class_log_prior_",
    "class_prior_",
    "feature_count_",
    "feature_log_prob_",
    "category_count_",
]
FITTED += ["n_categories_", "theta_", "var_", "epsilon_", "classes_", "n_features_in_"]
IRIS = datasets.load_iris(return_X_y=True)


def both(name, **params):
    return getattr(bayes, name)(**params), getattr(naive_bayes, name)(**params)


def assert_same(ours, theirs, X, rtol=0):
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9, rtol=rtol)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("load", [datasets.load_iris, datasets.load_wine, datasets.load_digits])
@pytest.mark.parametrize("weighted", [False, True])
def test_log_probabilities_and_attributes_match(name, load, weighted):
    X, y = load(return_X_y=True)
    weights = np.random.default_rng(0).random(len(y)) if weighted else None
    ours, theirs = (model.fit(X, y, weights) for model in both(name))
    # On digits a Gaussian log probability reaches −10¹⁰, where float64's own step is 10⁻⁶.
    assert_same(ours, theirs, X, rtol=1e-14 if name == "GaussianNB" else 0)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))
    for attribute in filter(lambda attribute: hasattr(theirs, attribute), FITTED):
        pair = getattr(ours, attribute), getattr(theirs, attribute)
        assert_allclose(*(np.hstack(part) if isinstance(part, list) else part for part in pair), atol=1e-12)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("MultinomialNB", {"alpha": [0.1, 1, 2, 3], "fit_prior": False}),
        ("BernoulliNB", {"binarize": 2.5, "class_prior": [0.2, 0.3, 0.5]}),
        ("BernoulliNB", {"alpha": 0.01}),
        ("CategoricalNB", {"min_categories": [3, 9, 9, 20], "alpha": 0.5}),
        ("GaussianNB", {"priors": [0.2, 0.3, 0.5], "var_smoothing": 0.1}),
    ],
)
def test_parameters_mean_the_same(name, params):
    assert getattr(naive_bayes, name)().get_params().items() <= getattr(bayes, name)().get_params().items()
    assert_same(*(model.fit(*IRIS) for model in both(name, **params)), IRIS[0])


@pytest.fixture(scope="module")
def mail():
    labels, paths = zip(*corpus("enron1"), strict=True)
    return CountVectorizer().fit_transform(path.read_text("latin-1") for path in paths), np.array(labels)


@pytest.mark.parametrize("name", ["BernoulliNB", "MultinomialNB"])
def test_log_probabilities_match_on_mail(name, mail):
    X, y = mail
    assert_same(*(model.fit(X[:4000], y[:4000]) for model in both(name)), X[4000:])


@pytest.mark.parametrize("name", [*NAMES, "MixedNB", "LogisticRegression"])
@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_the_estimator_checks_pass(name):
    results = check_estimator(getattr(bayes, name)(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


def test_a_pipeline_can_be_cloned_searched_and_pickled():
    texts, y = ["buy pills now", "lunch at noon", "cheap pills", "noon meeting"] * 5, ["spam", "ham"] * 10
    pipeline = make_pipeline(CountVectorizer(), bayes.MultinomialNB())
    assert cross_val_score(clone(pipeline), texts, y, scoring="roc_auc").tolist() == [1] * 5
    search = GridSearchCV(pipeline, {"multinomialnb__alpha": [100, 0.1]}, scoring="neg_log_loss").fit(
        texts, y
    )
    assert repr(search.best_estimator_[-1]) == "MultinomialNB(alpha=0.1)"
    assert pickle.loads(pickle.dumps(search)).predict(["pills"]) == ["spam"]


def test_logistic_regression_finds_the_same_coefficients():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    theirs = linear_model.LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(X, y)
    for rows in (X, sparse.csr_array(X)):
        ours = bayes.LogisticRegression(C=0.5).fit(rows, y)
        assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
        assert_allclose(ours.predict_proba(rows), theirs.predict_proba(X), atol=1e-6)


def test_the_library_loads_nothing_but_numpy():
    script = """
import sys, numpy
before = set(sys.modules)
import spamd.bayes
spamd.bayes.GaussianNB().fit([[0], [1]], [0, 1]).predict([[1]])
new = {name for name in set(sys.modules) - before if not name.startswith(("numpy", "spamd.bayes"))}
print(*(name for name in new if name.split(".")[0] not in sys.stdlib_module_names))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["spamd"]
