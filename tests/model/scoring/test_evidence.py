"""The fast evidence beside a slow and obvious version, and scores that stay sane for any lessons."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from spamd import kernels
from spamd.core import SITE, SLOTS, Features, Label, Lesson
from spamd.model.features import VERSION, groups, tokenise
from spamd.model.scoring import Model, evidence
from spamd.model.scoring.calibration import prior_log_odds
from spamd.model.scoring.pooling import pool
from spamd.model.scoring.tally import Totals
from spamd.model.scoring.tuning import DEFAULT
from spamd.store.table import Table
from tests.support.learner import Learner, mail_of, message
from tests.support.samples import sample

KINDS = ("both", "bernoulli", "multinomial")
WORDS = st.sets(st.integers(0, 40), max_size=30)
LESSONS = st.lists(st.tuples(st.sampled_from(Label), WORDS), max_size=25)


def features_of(words, version=VERSION):
    slots = np.array(sorted(words), np.uint32)
    return Features(version, slots, (slots % 20 + groups.RECASED * (slots % 7 == 0)).astype(np.uint8))


def taught(examples, version=VERSION):
    table, ledger = Table(), []
    for label, words in examples:
        features = features_of(words, version)
        how = Model().weigh(Model().assess(features, table.counts(features.slots)), label)
        ledger.append(Lesson("", SITE, label, 0, version, features.slots, how.weight, how.tally))
        table.swap(None, ledger[-1])
    return table, ledger


def slow_bernoulli(word, ledger):
    """ln of P(has word)/P(lacks word) in spam, less the same in ham."""
    classes = [[each for each in ledger if each.label == label] for label in Label]
    rates = [sum(word in each.slots for each in lessons) / (len(lessons) + 1) for lessons in classes]
    least = DEFAULT.pseudo_lessons / (len(ledger) + 2 * DEFAULT.prior_lessons)
    ham, spam = ((rate + least) / (1 + 2 * least) for rate in rates)
    return math.log(spam / (1 - spam)) - math.log(ham / (1 - ham))


def slow_multinomial(word, ledger):
    """ln of the word's share of spam's weight, less the same of ham's."""
    classes = [[each for each in ledger if each.label == label] for label in Label]
    totals = [10_000 + sum(each.weight * len(each.slots) for each in lessons) for lessons in classes]
    logs = []
    for lessons, total in zip(classes, totals, strict=True):
        pseudo = 2 * DEFAULT.pseudo_weight * total / sum(totals)
        weight = sum(each.weight for each in lessons if word in each.slots)
        logs.append(math.log((weight + pseudo) / (total + pseudo * SLOTS)))
    return logs[1] - logs[0]


def both_models(table, words):
    counts = table.counts(features_of(words).slots)
    columns, totals = counts.cells.T.astype(float), Totals.of(counts)
    return evidence.bernoulli(columns[:2], totals, DEFAULT), evidence.multinomial(
        columns[2:], totals, DEFAULT
    )


@settings(max_examples=40)
@given(LESSONS, WORDS)
def test_both_models_agree_with_their_slow_versions(examples, words):
    table, ledger = taught(examples)
    for fast, slow in zip(both_models(table, words), (slow_bernoulli, slow_multinomial), strict=True):
        assert fast.tolist() == pytest.approx([slow(word, ledger) for word in sorted(words)], abs=1e-9)


def assert_twins_agree(features, counts, tuning):
    arguments = counts.cells, features.groups, Totals.of(counts), tuning
    ours, theirs = pool(*arguments), kernels.references[pool](*arguments)
    for compiled, reference in (
        *zip(ours[:2], theirs[:2], strict=True),
        map(structs.astuple, (ours[2], theirs[2])),
    ):
        np.testing.assert_allclose(compiled, reference, rtol=0, atol=1e-10)


@pytest.mark.kernels
@settings(max_examples=100)
@given(LESSONS, WORDS, st.sampled_from(KINDS), st.sampled_from([-20, 0, 3]), st.sampled_from([0, 0.3, 1]))
def test_the_compiled_pooling_agrees_with_the_python_code(examples, words, kind, margin, renewed):
    features = features_of(words)
    counts = taught(examples)[0].counts(features.slots)
    tally = counts.tally.copy()
    tally[8:10] = tally[8:10] * renewed
    tuning = replace(DEFAULT.of_kind(kind), padding_margin=margin)
    assert_twins_agree(features, structs.replace(counts, tally=tally), tuning)


@settings(max_examples=40)
@given(LESSONS, WORDS, st.sampled_from(KINDS))
def test_any_lessons_give_a_finite_score(examples, words, kind):
    table, _ = taught(examples)
    features = features_of(words)
    assessment = Model(kind).assess(features, table.counts(features.slots))
    assert math.isfinite(assessment.score)
    assert kind == "both" or assessment.score == assessment.opinions[kind]


def test_a_feature_that_was_never_taught_says_nothing_however_unequal_the_classes():
    table, _ = taught([(Label.HAM, {1, 2})] * 20 + [(Label.SPAM, {3})] * 2)
    assert np.concatenate(both_models(table, {39})).tolist() == pytest.approx([0, 0], abs=1e-12)


def test_absent_features_count_for_bernoulli_alone():
    """Spam that has more features makes a message that lacks them all less like spam."""
    tables = [
        taught([(Label.HAM, set(range(20))), (Label.SPAM, set(range(100, 100 + length)))] * 30)[0]
        for length in (20, 200)
    ]
    alike, wordy = (Totals.of(table.counts(features_of(set()).slots)) for table in tables)
    tuning = replace(DEFAULT, spam_first=0.0)
    assert prior_log_odds(0, alike, tuning) == tuning.bias > prior_log_odds(0, wordy, tuning)
    assert prior_log_odds(0, wordy, tuning.of_kind("multinomial")) == tuning.bias


@pytest.mark.parametrize("group", [groups.AGREEMENT, groups.BODY + groups.RECASED])
def test_what_old_lessons_could_not_have_seen_does_not_lean_toward_the_class_taught_since(group):
    table, _ = taught([(Label.HAM, {1, 2}), (Label.SPAM, {3, 4})] * 30, version=1)
    for lesson in taught([(Label.SPAM, {5})] * 10)[1]:
        table.swap(None, lesson)
    features = Features(VERSION, np.array([1, 5], np.uint32), np.array([groups.BODY, group], np.uint8))
    old, new = Model().assess(features, table.counts(features.slots)).feature_weights()
    assert old < 0 == new


def test_a_few_dozen_short_lessons_never_give_long_odds():
    few, more = Learner(20), Learner(60)
    for label in ("ham", "spam"):
        assert math.log(9) < abs(few.score(sample(label))) < math.log(19)
        assert abs(more.score(sample(label))) > math.log(999)


@pytest.fixture(scope="module")
def learner():
    return Learner(100)


def body_of(raw):
    return raw.partition(b"\r\n\r\n")[2].decode()


PADDED = message(body_of(sample("spam")) + " ".join(body_of(sample("ham", n)) for n in range(12)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("given", "margin"), [(message("agenda"), 0), (PADDED, 2)], ids=["whole", "padded"])
def test_a_clue_is_what_its_feature_adds_to_the_pooled_evidence(learner, given, margin, kind):
    features = tokenise(mail_of(given)).features
    counts = learner.counts(features)
    tuning = replace(DEFAULT.of_kind(kind), padding_margin=2.0, brief_padding=0.0, opening_pitch=0.0)
    tuning = tuning if margin else replace(tuning, padding_margin=99.0)
    value, shares, _ = pool(counts.cells, features.groups, Totals.of(counts), tuning)
    assert shares.sum() - value == pytest.approx(margin, abs=1e-9)


@pytest.mark.kernels
@pytest.mark.parametrize("given", [sample("ham"), sample("spam"), PADDED], ids=["ham", "spam", "padded"])
def test_the_compiled_pooling_agrees_on_whole_messages(learner, given):
    features = tokenise(mail_of(given)).features
    assert_twins_agree(features, learner.counts(features), DEFAULT)


def test_an_explanation_shows_a_word_once_with_its_views_added_up():
    learner = Learner(60)
    for number in range(20):
        learner.teach(message(f"{number} Zorblax! ZORBLAX zorblax", subject="Zorblax!"), "spam")
    asked = message("Zorblax! ZORBLAX zorblax", subject="Zorblax!")
    [clue] = [
        clue for clue in learner.verdict(asked, clues=10).explanation.clues if "zorb" in clue.token.lower()
    ]
    tokens = tokenise(mail_of(asked))
    weights = Model().assess(tokens.features, learner.counts(tokens.features)).feature_weights()
    views = [weight for index, weight in enumerate(weights) if "zorb" in tokens.name(index).lower()]
    assert len(views) > 5 and clue.weight == pytest.approx(sum(views))


def test_ten_clues_are_ten_different_reasons(learner):
    clues = learner.verdict(sample("spam"), clues=10).explanation.clues
    texts = [clue.token.removeprefix("subject: ") for clue in clues if clue.weight > 0]
    words = [word for text in texts if re.fullmatch(r"[\w ]+", text) for word in set(text.lower().split())]
    assert len(texts) == 10 and len(words) == len(set(words)) > 3


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_clues_are_readable_strongest_first_and_add_up_with_the_remainder(learner, label):
    verdict = learner.verdict(sample(label), clues=10)
    weights = [clue.weight for clue in verdict.explanation.clues]
    assert sum(weights) + verdict.explanation.remainder == pytest.approx(verdict.score)
    assert weights == sorted(weights, key=abs, reverse=True)
    assert (weights[0] > 0) == (label == "spam")
    assert verdict.explanation.clues[0].token.split()[-1].strip('"').lower().encode() in sample(label).lower()
    assert set(verdict.explanation.opinions) == {"bernoulli", "multinomial"}


def test_the_senders_address_alone_is_no_shared_evidence(learner):
    features = tokenise(mail_of(sample("spam"))).features
    weights = Model().assess(features, learner.counts(features)).feature_weights()
    assert weights[features.groups == groups.ADDRESS].tolist() == [0]
