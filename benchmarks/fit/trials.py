"""The situations in which constants are tried. Each uses the filter's own scoring and counting."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from benchmarks.fit.sites import MIXED, Message, site, taught_part
from spamd.cli.evaluation.measures import Scores
from spamd.cli.evaluation.replay import Regime
from spamd.config.schema import Settings
from spamd.core import SITE, Counts, Label, Lesson
from spamd.model.scoring import Model
from spamd.scan.policy import kind_of, log_odds
from spamd.store.table import Table

SETTINGS = Settings()
UNSURE, FLAGGED = log_odds(SETTINGS.policy.ham_threshold), log_odds(SETTINGS.policy.threshold)
FEW = 50
"""Lessons a class, up to which a store is small."""
_IMPORTED, _AFTER_IMPORT = 1500, 1000


class Answer(NamedTuple):
    """A score, with all that is needed to work it out again under other constants."""

    message: Message
    counts: Counts
    score: float


@dataclass(frozen=True)
class Trial:
    answers: list[Answer]

    @cached_property
    def scores(self) -> Scores:
        return np.array([answer.score for answer in self.answers])

    @cached_property
    def is_spam(self) -> np.ndarray:
        return np.array([answer.message.label for answer in self.answers], bool)

    @cached_property
    def is_judged(self) -> np.ndarray:
        """Which answers came after enough lessons for a verdict."""
        return np.array([min(answer.counts.lessons) >= SETTINGS.model.min_lessons for answer in self.answers])

    @property
    def by_class(self) -> tuple[Scores, Scores]:
        return self.scores[~self.is_spam], self.scores[self.is_spam]


class Replay:
    """A filter that starts empty."""

    def __init__(self, model: Model) -> None:
        self._model, self._table = model, Table()
        self._lessons: dict[str, Lesson] = {}

    def ask(self, messages: Iterable[Message]) -> Trial:
        asked = [(message, self._table.counts(message.features.slots)) for message in messages]
        return Trial([Answer(m, counts, self._model.assess(m.features, counts).score) for m, counts in asked])

    def teach(self, messages: Iterable[Message], regime: Regime | None = None) -> Trial:
        """Each is scored first. A repeated message counts once, with the label that it was given last."""
        model, table, regime, answers = self._model, self._table, regime or Regime(), []
        for position, message in enumerate(messages):
            label, identity, features, *_ = message
            assessment = model.assess(features, table.counts(features.slots))
            answers.append(Answer(message, assessment.counts, assessment.score))
            if regime.feedback != "all":
                is_trained = min(table.lessons) >= SETTINGS.model.min_lessons
                kind = kind_of(assessment.score, SETTINGS.policy) if is_trained else "unscored"
                if not regime.teaches(kind, label):
                    continue
            given = regime.label_taught(label, position)
            if old := self._lessons.get(identity):
                if old.label == given:
                    continue
                table.swap(old, None)
                assessment = model.assess(features, table.counts(features.slots))
            how = model.weigh(assessment, given)
            lesson = Lesson(identity, SITE, given, 0, features.version, features.slots, how.weight, how.tally)
            self._lessons[identity] = lesson
            table.swap(None, lesson)
        return Trial(answers)


class Everything(NamedTuple):
    """A replay in which every message is taught, and what was asked part of the way through."""

    stream: Trial
    padded: dict[str, Trial]
    strange: dict[str, Trial]
    notices: Trial
    """These were asked at the end."""


def everything(name: str, model: Model) -> Everything:
    its, replay = site(name), Replay(model)
    earlier = replay.teach(taught_part(its.messages)).answers
    padded = {layout: replay.ask(spam) for layout, spam in its.padded.items()}
    strange = {other: replay.ask(ham) for other, ham in its.strange.items()}
    stream = Trial(earlier + replay.teach(its.messages[len(earlier) :]).answers)
    return Everything(stream, padded, strange, replay.ask(its.notices))


def notices_at_a_large_site(model: Model) -> Trial:
    its, replay = site(*MIXED), Replay(model)
    replay.teach(its.messages)
    return replay.ask(its.notices)


def streamed(name: str, model: Model, regime: Regime) -> Trial:
    return Replay(model).teach(site(name).messages, regime)


def imported(name: str, model: Model, first: Label | None) -> Trial:
    """One class is taught and then the other, as from two folders, or both mixed. Later mail is scored."""
    messages, replay = site(name).messages, Replay(model)
    taught = min(_IMPORTED, len(messages) // 2)
    replay.teach(sorted(messages[:taught], key=lambda message: message.label != first))
    return replay.ask(messages[taught : taught + _AFTER_IMPORT])


def first_lessons(labels: list[Label], seed: int) -> list[int]:
    """The positions of FEW messages of each class, drawn at random and mixed."""
    chance = random.Random(seed)
    classes = ([at for at, its in enumerate(labels) if its == label] for label in Label)
    drawn = [at for positions in classes for at in chance.sample(positions, FEW)]
    return chance.sample(drawn, len(drawn))


def small_stores(name: str, model: Model, seeds: Iterable[int]) -> Trial:
    messages = site(name).messages
    draws = (first_lessons([message.label for message in messages], seed) for seed in seeds)
    trials = (Replay(model).teach(messages[at] for at in draw) for draw in draws)
    return Trial([answer for trial in trials for answer in trial.answers])


def newsletters(model: Model, seed: int) -> Trial:
    """The nearest we have to shops' mail and its imitations: spamassassin's HTML ham, and as much spam."""
    chance, html = random.Random(seed), [each for each in site("spamassassin").messages if each.has_html]
    ham, spam = ([each for each in html if each.label == label] for label in Label)
    mixed = ham + chance.sample(spam, len(ham))
    answers = Replay(model).teach(chance.sample(mixed, len(mixed))).answers
    return Trial(answers[2 * FEW :])
