"""Reading and writing whole models."""

from os import PathLike
from typing import Any

from spamd.bayes import archive
from spamd.bayes.categorical import CategoricalNB
from spamd.bayes.counts import BernoulliNB, MultinomialNB
from spamd.bayes.estimator import Classifier
from spamd.bayes.gaussian import GaussianNB
from spamd.bayes.mixed import MixedNB
from spamd.bayes.regression import Calibrator, LogisticRegression

_MODELS: list[type[Classifier]] = [
    BernoulliNB,
    Calibrator,
    CategoricalNB,
    GaussianNB,
    LogisticRegression,
    MixedNB,
    MultinomialNB,
]


def save_with_notes(model: Classifier, path: str | PathLike[str], notes: dict[str, Any]) -> None:
    """`notes` are the caller's own, such as how to turn its data into rows."""
    header, arrays = model._contents()
    archive.write(path, header | {"notes": notes}, arrays)


def load_with_notes(path: str | PathLike[str]) -> tuple[Any, dict[str, Any]]:
    header, arrays = archive.read(path)
    try:
        kind = {model.__name__: model for model in _MODELS}[header["model"]]
        return kind._from_contents(header, arrays), dict(header.get("notes", {}))
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is from a newer release: {error}") from error


def load(path: str | PathLike[str]) -> Any:
    """The model that `save` wrote. Nothing in the file is run."""
    return load_with_notes(path)[0]
