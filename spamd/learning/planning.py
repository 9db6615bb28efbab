"""Works out the lesson that a piece of feedback should leave in the ledger, and whether it is held.

A user's lesson is held if it contradicts the shared verdict, or could get its message refused. It then
counts for that user alone, until `Releaser` lets it count for everyone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from spamd.config.schema import Settings
from spamd.core import SITE, Features, Label, Lesson, Origin, Outcome
from spamd.learning.history import time_after
from spamd.model.scoring import Assessment, Model
from spamd.model.scoring.corroboration import once_shared, settling
from spamd.model.scoring.tally import as_unconfirmed
from spamd.replica.model_copy import ModelCopy
from spamd.scan.judging import is_trained
from spamd.scan.policy import kind_of, log_odds
from spamd.senders.marked import digests_of
from spamd.store.interface import Key
from spamd.store.table import without

TRAPS = "spam-traps"
"""The user under whose name all spam traps teach."""
NEAR_COPIES = 2
"""The near-copies of one message after which a user's further ones count for that user alone."""
OTHERS_LESSONS = 100
"""Until others have taught this many lessons the model is the user's own, and nothing of theirs is held."""
_SPARE_HELD = 10
"""So many more of a user's lessons may be held than shared before their word is doubted."""
_NEXT_COPY = 1.0
"""Another copy of a message may score this much more or less."""
_BEYOND_DOUBT = 20.0
"""Spam that scores this much counts as refused already, however few lessons accuse it."""
_PASSAGE = 10
"""This many features of text, repeated in one user's spam lessons, could get other mail refused."""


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
    author: str = ""
    """The message's From address. A spam lesson ends the trust in it."""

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
    is_held: bool = False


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
            return Taught("unchanged", is_held=old.is_held), old
        layer = self.copy.personal(feedback.user, may_be_stale=True)
        with self.copy.reading:
            counts = self.copy.counts(features.slots)
            assessment = self.model.assess(features, counts, layer)
        said = kind_of(assessment.score, self.settings.policy)
        corrects = is_trained(counts.lessons, self.settings, layer) and said not in ("unsure", str(label))
        if old or assessment.leaning:
            counts = without(counts, features.slots, old) if old else counts
            assessment = self.model.assess(features, counts)
        weighed = self.model.weigh(assessment, label)
        lesson = Lesson(
            identity=feedback.identity,
            user=feedback.user,
            label=label,
            time=time_after(old),
            version=features.version,
            slots=features.slots,
            weight=weighed.weight,
            tally=weighed.tally,
            pull=0.0 if is_personal or not layer else max(0.0, 2 * weighed.doubt - 1),
            source=feedback.origin.source,
            batch=feedback.origin.batch,
            seal=feedback.seal,
            is_personal=is_personal,
            author=digests_of(feedback.author, feedback.user) if label is Label.SPAM else b"",
        )
        lesson = self._unconfirmed(lesson)
        was_shared = old and old.weight and is_repeat
        is_guarded = not (is_personal or was_shared) and self._is_guarded(lesson)
        if is_guarded and (self._contradicts(lesson, assessment) or self._refuses(lesson, assessment)):
            lesson = replace(lesson, weight=0, tally=lesson.tally[:0], groups=features.groups.tobytes())
        elif is_personal or (is_guarded and (self.repeats(lesson) or self._is_doubted(lesson.user))):
            lesson = replace(lesson, weight=0, tally=lesson.tally[:0])
        if is_repeat:
            return Taught("renewed", is_held=lesson.is_held), lesson
        return Taught("relabelled" if old else "learned", corrects, is_held=lesson.is_held), lesson

    def voter(self, user: str) -> str:
        """Who has one vote: a user under whichever name, or where domains are separate, a whole domain."""
        users = self.copy.users
        if user == SITE or user in self.copy.trusted or not self.settings.users.separate_domains:
            return users.resolve(user)
        return "@" + users.domain_of(user)

    def _is_guarded(self, lesson: Lesson) -> bool:
        """Whether the shared model is other people's work, which this lesson's user must not spoil."""
        if lesson.user == TRAPS:
            return True
        if lesson.user == SITE or lesson.user in self.copy.trusted:
            return False
        if self.settings.users.separate_domains:  # Even a young model decides for the other customers.
            return True
        layer = self.copy.personal(lesson.user, may_be_stale=True)
        return sum(self.copy.shared_lessons) - sum(layer.shared if layer else ()) >= OTHERS_LESSONS

    def repeats(self, lesson: Lesson) -> bool:
        """Whether its user has shared this message's near-copies often enough."""
        layer = self.copy.personal(lesson.user, may_be_stale=True)
        return bool(layer and layer.near_copies(lesson.identity, lesson.slots, lesson.label) >= NEAR_COPIES)

    def is_borne_out(self, held: Lesson) -> bool:
        """Whether the shared verdict has come to agree with a held lesson, and sharing it does no harm.

        An unsure verdict is not enough, or each of a user's released lessons could free the next.
        """
        assessment = self._assess(held)
        return (
            held.user != TRAPS
            and kind_of(assessment.score, self.settings.policy) == str(held.label)
            and not self._refuses(self._unconfirmed(self._weighed(held, assessment)), assessment)
            and not self.repeats(held)
        )

    def released(self, held: Lesson) -> Lesson:
        """A lesson that was borne out, as a shared one, weighed afresh."""
        return self._unconfirmed(self._weighed(held, self._assess(held)))

    def settled(self, wave: Sequence[Lesson]) -> Sequence[Lesson]:
        """Held lessons on copies of one message, as shared ones that together decide its next copy."""
        copies = [self._assess(each) for each in wave]
        return list(map(self._unconfirmed, settling(list(map(self._weighed, wave, copies)), copies)))

    def _unconfirmed(self, lesson: Lesson) -> Lesson:
        """While the shared model has a user's spam lesson, `Assessment.hearsay` gets no mail refused.

        A site may set `reject_threshold` later, and a wave's copy may have words that the other copies lack.
        """
        if lesson.label is Label.HAM or lesson.user == SITE or lesson.user in self.copy.trusted:
            return lesson
        return replace(lesson, tally=as_unconfirmed(lesson.tally))

    def _assess(self, held: Lesson) -> Assessment:
        with self.copy.reading:
            counts = self.copy.counts(held.slots)
        return self.model.assess(held.features, counts)

    def _weighed(self, lesson: Lesson, assessment: Assessment) -> Lesson:
        how = self.model.weigh(assessment, lesson.label)
        # It keeps its place among its user's lessons, but a layer tells two forms of a lesson by their times.
        return replace(lesson, weight=how.weight, tally=how.tally, groups=b"", time=lesson.time + 1e-6)

    def _contradicts(self, lesson: Lesson, shared: Assessment) -> bool:
        """An unsure verdict takes a user's word, unless most of that user's lessons are held.

        Where domains are separate it does not, or one customer's users could decide it for the others.
        """
        said = kind_of(shared.score, self.settings.policy)
        if lesson.user == TRAPS:  # Anyone can send to a trap, so its word alone is never taken.
            return True
        has_verdict = is_trained(shared.counts.lessons, self.settings)
        if self.settings.users.separate_domains:
            return not (has_verdict and said == str(lesson.label))
        if said == "unsure":
            return self._is_doubted(lesson.user)
        return has_verdict and said != str(lesson.label)

    def _is_doubted(self, user: str) -> bool:
        """Most of their lessons are held. Where the model agrees with such a user, it may well be wrong."""
        layer = self.copy.personal(user, may_be_stale=True)
        return bool(layer and layer.held > sum(layer.shared) + _SPARE_HELD)

    def _refuses(self, lesson: Lesson, shared: Assessment) -> bool:
        """Whether a copy of the lesson's message could be refused once it is shared.

        That holds for a message that is refused already, too. Its lesson would carry mail like it along.
        """
        threshold = self.settings.policy.reject_threshold
        if threshold is None or lesson.label is Label.HAM:
            return False
        if shared.score >= _BEYOND_DOUBT:
            return True
        # Padding can keep each lesson's own message under the line, but not the text that they all have.
        layer = self.copy.personal(lesson.user, may_be_stale=True)
        if layer and shared.features_pushed_by(layer) >= _PASSAGE:
            return True
        after = once_shared([lesson], shared)
        return after.score - after.hearsay() >= log_odds(threshold) - _NEXT_COPY
