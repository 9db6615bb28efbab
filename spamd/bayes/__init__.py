"""Bayesian classification in numpy. docs/library/python.md is the manual; only these names are public."""

from spamd.bayes.categorical import CategoricalNB
from spamd.bayes.counts import BernoulliNB, MultinomialNB
from spamd.bayes.estimator import NotFittedError
from spamd.bayes.gaussian import GaussianNB
from spamd.bayes.hypotheses import Belief, laplace_estimate, m_estimate, ml_estimate
from spamd.bayes.mixed import MixedNB
from spamd.bayes.naive import Explanation
from spamd.bayes.regression import Calibrator, LogisticRegression
from spamd.bayes.saving import load

__all__ = [
    "Belief",
    "BernoulliNB",
    "Calibrator",
    "CategoricalNB",
    "Explanation",
    "GaussianNB",
    "LogisticRegression",
    "MixedNB",
    "MultinomialNB",
    "NotFittedError",
    "laplace_estimate",
    "load",
    "m_estimate",
    "ml_estimate",
]
