"""Works out the lesson that a piece of feedback should leave in the ledger."""

from dataclasses import dataclass

from spamd.config.schema import Settings
from spamd.core import SITE, Features, Label, Lesson, Origin, Outcome
from spamd.learning.history import time_after
from spamd.model.scoring import Model
from spamd.model.scoring.allowance import NEAR_COPIES, OTHERS_LESSONS, pull_of
from spamd.model.scoring.corroboration import is_corroborated, settling
from spamd.replica.model_copy import ModelCopy
from spamd.scan.judging import is_trained
from spamd.scan.policy import kind_of
from spamd.store.interface import Key
from spamd.store.table import without


@dataclass(frozen=True, slots=True)
class Feedback:
    """A label with the message's features, or neither to forget the message."""

    identity: str
    user: str
    label: Label | None
    features: Features | None = None
    origin: Origin = Origin()
    is_personal: bool = False
    seal: bytes = b""
    aliases: tuple[str, ...] = ()
    """Other identities under which the ledger may have the message."""

    @property
    def key(self) -> Key:
        return self.user, self.identity


@dataclass(frozen=True, slots=True)
class Taught:
    outcome: Outcome
    corrects: bool = False
    """Whether the filter's verdict was the opposite of the label."""
    event: str = ""
    """The change's id in the history, by which it can be undone."""


@dataclass(frozen=True, slots=True)
class Planner:
    copy: ModelCopy
    model: Model
    settings: Settings

    def plan(self, feedback: Feedback, old: Lesson | None) -> tuple[Taught, Lesson | None]:
        """What the ledger should hold in place of `old`."""
        label, features = feedback.label, feedback.features
        if label is None or features is None:
            return Taught("forgotten" if old else "unchanged"), None
        is_personal = feedback.is_personal and feedback.user != SITE
        is_repeat = old is not None and old.label == label
        if old and is_repeat and old.version >= features.version and old.is_personal == is_personal:
            return Taught("unchanged"), old
        layer = self.copy.personal(feedback.user, may_be_stale=True)
        with self.copy.reading:
            counts = self.copy.counts(features.slots)
            assessment = self.model.assess(features, counts, layer)
            said = kind_of(assessment.score, self.settings.policy)
            corrects = is_trained(counts.lessons, self.settings, layer) and said not in ("unsure", str(label))
            if old:
                counts = without(counts, features.slots, old)
                assessment = self.model.assess(features, counts)
            weighed = self.model.weigh(assessment, label)
        pull = 0.0 if is_personal or not layer else pull_of(weighed.doubt)
        is_shared, is_settling = not is_personal, False
        if layer and is_shared and feedback.user not in self.copy.trusted:
            own = layer.shared[label] - bool(old and old.weight and is_repeat)
            if counts.lessons[label] - own < OTHERS_LESSONS:
                pull = 0.0
            elif pull and layer.allowance.is_spent:
                is_shared = False
            else:
                copies = layer.near_copies(feedback.identity, features.slots, label)
                is_shared = copies < NEAR_COPIES
                is_settling = not copies and is_corroborated(counts, label)
        lesson = Lesson(
            identity=feedback.identity,
            user=feedback.user,
            label=label,
            time=time_after(old),
            version=features.version,
            slots=features.slots,
            weight=weighed.weight if is_shared else 0,
            tally=weighed.tally if is_shared else weighed.tally[:0],
            pull=pull,
            source=feedback.origin.source,
            batch=feedback.origin.batch,
            seal=feedback.seal,
            is_personal=is_personal,
        )
        if is_settling:
            lesson = settling(lesson, counts, lambda after: self.model.assess(features, after).score)
        if is_repeat:
            return Taught("renewed"), lesson
        return Taught("relabelled" if old else "learned", corrects), lesson
