import json

import numpy as np
import pytest

from spamd import bayes

X, Y = np.array([[1, 0], [2, 1], [0, 3], [1, 2]]), ["né", "né", "是", "是"]
TABLE = [["x", 1.5], ["y", None], ["x", 3], [None, 4]]


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (bayes.BernoulliNB(binarize=1, class_prior=np.array([0.1, 0.9])), X),
        (bayes.MultinomialNB(alpha=[0.5, 2]), X),
        (bayes.CategoricalNB(min_categories=5), TABLE),
        (bayes.GaussianNB(ddof=1), X),
        (bayes.MixedNB(), TABLE),
        (bayes.LogisticRegression(), X),
        (bayes.Calibrator(), [-3, 1, 0, 4]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_saved_model_gives_the_same_digits_and_goes_on_learning(model, rows, tmp_path):
    model.fit(rows, Y).save(tmp_path / "model")
    loaded = bayes.load(tmp_path / "model")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert loaded.classes_.tolist() == ["né", "是"]
    assert np.array_equal(loaded.predict_log_proba(rows), model.predict_log_proba(rows))
    if hasattr(model, "unlearn"):
        assert np.array_equal(*(m.unlearn(rows[:1], Y[:1]).predict_proba(rows) for m in (model, loaded)))


def test_the_parameters_saved_are_those_in_force(tmp_path):
    model = bayes.BernoulliNB().fit(X, Y).set_params(binarize=1, alpha=9)
    model.save(tmp_path / "model")
    assert np.array_equal(bayes.load(tmp_path / "model").predict_proba(X), model.predict_proba(X))


def version_1(path, header=(), **arrays):
    """A file as the first release wrote it."""
    header = {
        "format": "spamd.bayes",
        "version": 1,
        "model": "MixedNB",
        "parameters": {"alpha": 1.0},
        "classes": ["a", "b"],
        "class_type": "<U1",
        "features": 2,
        "feature_names": None,
    } | dict(header)
    members = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "class_count": [2, 2],
        "is_categorical": [True, False],
        "moments": [[[2], [2], [4]], [[0], [2], [1]], [[2], [2], [8]]],
        "scale": np.zeros((3, 1)),
        "category_count": [[2, 0], [0, 2]],
        "category_codes": [0],
        "category_names": np.frombuffer(b'[[0, ["x", "y"]]]', np.uint8),
    }
    np.savez(path / "model.npz", **members | arrays)
    return path / "model.npz"


def test_version_1_stays_readable(tmp_path):
    assert bayes.load(version_1(tmp_path)).predict_proba([["x", 1]])[0] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"version": 2}}, "format version 2"),
        ({"header": {"model": "Other"}}, "damaged"),
        ({"class_count": [2, 2, 2]}, "class_count"),
        ({"category_count": [[-2, 0], [0, 2]]}, "category_count"),
        ({"scale": np.array([{}], dtype=object)}, "not a saved model"),
    ],
)
def test_a_newer_damaged_or_pickled_file_is_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        bayes.load(version_1(tmp_path, **change))


def test_a_truncated_file_is_refused(tmp_path):
    whole = version_1(tmp_path).read_bytes()
    for size in range(0, len(whole), 97):
        (tmp_path / "cut").write_bytes(whole[:size])
        with pytest.raises(ValueError, match="not a saved model"):
            bayes.load(tmp_path / "cut")
