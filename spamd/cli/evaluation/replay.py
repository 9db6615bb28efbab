"""Score each message, then teach it, on a scratch store."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from spamd.cli.evaluation.corpus import Example
from spamd.config.attachments import ClamavSettings
from spamd.config.schema import Settings
from spamd.core import SITE, Arrival, Clue, Kind, Label, Lesson
from spamd.filter import Filter
from spamd.learning.planning import Feedback
from spamd.model.features import tokenise
from spamd.store.sqlite import ScratchStore

Teaching = Literal["all", "errors", "unsure"]
_CLUES = 4
_SHOWN = 200


@dataclass(frozen=True, slots=True)
class Regime:
    """Which messages are taught, and how many of those with the wrong label."""

    feedback: Teaching = "all"
    wrong_labels: float = 0.0
    seed: int = 0

    def teaches(self, kind: Kind, label: Label) -> bool:
        """A mistake is flagged ham or unflagged spam. A filter that still abstains is taught everything."""
        is_mistake = (kind == "spam") != (label is Label.SPAM)
        is_asked = kind == "unscored" or (kind == "unsure" and self.feedback == "unsure")
        return self.feedback == "all" or is_mistake or is_asked

    def label_taught(self, truth: Label, position: int) -> Label:
        """One seed always spoils the same positions, whichever filter is measured."""
        is_wrong = self.wrong_labels and random.Random(f"{self.seed} {position}").random() < self.wrong_labels
        return Label(1 - truth) if is_wrong else truth


@dataclass(frozen=True, slots=True)
class Mistake:
    name: str
    sender: str
    subject: str
    clues: tuple[Clue, ...]


@dataclass(frozen=True, slots=True)
class Trial:
    """What the filter said of one message before it was taught."""

    label: Label
    kind: Kind
    score: float
    opinions: dict[str, float]
    taught: bool
    mistake: Mistake | None = None


def replay(examples: Iterable[Example], settings: Settings, regime: Regime) -> Iterator[Trial]:
    # Stored spam often carries the old filter's flag, which would give the answer away.
    policy = replace(settings.policy, other_filter="ignore")
    filter = Filter(ScratchStore(), replace(settings, policy=policy, clamav=ClamavSettings()))
    lessons: dict[str, Lesson | None] = {}
    for position, example in enumerate(examples):
        mail, label = example.arriving, example.label
        judgement = filter.classify(mail, Arrival())
        tokens, verdict = judgement.tokens, judgement.explained(_CLUES)
        assert verdict.explanation, "clues were asked for"
        if taught := regime.teaches(verdict.kind, label):
            features = (tokens if example.reported == mail else tokenise(example.reported)).features
            feedback = Feedback(mail.identity, SITE, regime.label_taught(label, position), features)
            lessons[mail.identity] = filter.rehearse(feedback, lessons.get(mail.identity))
        mistake = None
        if verdict.kind not in ("unscored", str(label)):
            mistake = Mistake(
                example.name, mail.sender[:_SHOWN], mail.subject[:_SHOWN], verdict.explanation.clues
            )
        yield Trial(label, verdict.kind, verdict.score, verdict.explanation.opinions, taught, mistake)
