"""Accuracy on the public corpora, through the engine. docs/internals/accuracy.md has the method.

The constants are fitted to the corpora in NAMES, so the tests on those only show that the engine keeps
what the fit reached. Verdicts are tested on `erofs` and `modern`, which the fit never sees.
"""

import random
import statistics
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from spamd.cli.evaluation.corpus import from_index
from spamd.cli.evaluation.measures import roc_complement
from spamd.cli.evaluation.replay import Regime, replay
from spamd.cli.evaluation.summary import BLEND, summarise
from spamd.config.schema import Settings
from spamd.core import Label
from spamd.mailboxes.index import read_index
from tests.support.corpora import BOGOFILTER, NAMES, corpus_index
from tests.support.learner import Learner
from tests.support.padding import padded_with_ham

pytestmark = pytest.mark.slow


@cache
def examples(name):
    return list(from_index(read_index(corpus_index(name))))


@cache
def evaluated(name, regime):
    trials = list(replay(examples(name), Settings(), regime))
    taught = statistics.mean(trial.taught for trial in trials)
    return summarise(trials, Settings(), regime).models[BLEND], taught


def ratios(regime):
    return [evaluated(name, regime)[0].one_minus_roca_percent / BOGOFILTER[name] for name in NAMES]


def test_taught_everything_it_makes_a_fraction_of_bogofilters_errors():
    assert statistics.geometric_mean(ratios(Regime())) <= 0.22
    assert max(ratios(Regime())) <= 0.40


def test_on_unseen_mail_the_default_thresholds_spare_ham_and_the_probabilities_are_honest():
    figures, _ = evaluated("erofs", Regime())
    assert figures.ham_flagged_percent <= 0.2
    assert figures.spam_flagged_percent >= 90
    assert figures.unsure_percent < 5
    assert figures.calibration_error <= 0.01


def test_wanted_mail_of_a_kind_never_taught_is_seldom_flagged():
    """Version 1.1 flagged 10 of the notices at the first site, and 28 and all the cases at the second."""
    learner = Learner()
    notices = [each.arriving for each in examples("modern") if each.label is Label.HAM]
    cases = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("model/cases/*.eml"))]
    for name, before in (("spamassassin", 10), ("nvdimm", 28)):
        feedback = (learner.filter.feedback(each.reported, each.label) for each in examples(name))
        list(learner.filter.teach_all(feedback))
        assert [learner.verdict(mail).kind for mail in notices].count("spam") <= before / 2
        assert [learner.verdict(case).kind != "spam" for case in cases] == [True] * 3


def test_teaching_only_mistakes_and_unsure_mail_still_beats_bogofilter():
    regime = Regime("unsure")
    assert statistics.geometric_mean(ratios(regime)) <= 0.45
    assert max(evaluated(name, regime)[1] for name in NAMES) <= 0.15


def test_with_wrong_labels_it_still_beats_bogofilter_with_clean_ones():
    assert statistics.geometric_mean(ratios(Regime(wrong_labels=0.03))) <= 0.90


@cache
def imported(first):
    """Taught 3,000 messages a folder at a time, as a postmaster would, and the 1,000 after them."""
    learner, mail = Learner(), examples("spamassassin")
    for example in sorted(mail[:3000], key=lambda example: example.label != first):
        learner.teach(example.reported, str(example.label))
    return learner, [[each.arriving for each in mail[3000:4000] if each.label == label] for label in Label]


@pytest.mark.parametrize("first", Label)
def test_importing_one_class_after_the_other_is_accurate_too(first):
    learner, later = imported(first)
    ham, spam = (np.array([learner.score(mail) for mail in mails]) for mails in later)
    assert 100 * roc_complement(ham, spam) < BOGOFILTER["spamassassin"]
    assert np.mean(ham > np.log(9)) < 0.01 and np.mean(spam > np.log(9)) > 0.9


def test_a_page_of_the_sites_own_ham_words_seldom_hides_real_spam():
    learner, (ham, spam) = imported(Label.HAM)
    rng = random.Random(0)
    kinds = [learner.verdict(padded_with_ham(mail, ham, rng)).kind for mail in spam]
    assert kinds.count("spam") > 0.8 * len(kinds) and kinds.count("ham") < 0.08 * len(kinds)
