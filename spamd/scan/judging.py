"""What a scan comes to: a verdict for each recipient, with all that is needed to explain it."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from spamd.checks.check import Case
from spamd.config.schema import Settings
from spamd.core import Action, Breakdown, Clue, Verdict
from spamd.model.features import Tokens
from spamd.model.scoring import Assessment, PersonalLayer

CLUES_EXPLAINED = 10

Copies = Literal["one", "by verdict", "each their own"]
"""What a front can make of a message with several recipients.

A milter has one copy. SMTP can pass on a copy for each verdict, but has one reply for all. LMTP has a reply
for each recipient.
"""

_STRICTNESS = {"ham": 0, "unscored": 1, "unsure": 2, "spam": 3}


class Judgement(Struct, eq=False):
    """A verdict that can still be explained later, whatever is learned meanwhile."""

    verdict: Verdict
    tokens: Tokens
    assessment: Assessment
    impersonal: "Judgement | None" = None
    """For one of several recipients: the same without their own lessons, marks and threshold.

    Among different customers, it is also without the blocks and rules of their user and domain.
    """

    def clues(self, most: int) -> tuple[list[Clue], float]:
        """The findings and up to `most` clues each way, and the remainder that makes up the score."""
        verdict = self.verdict
        clues = [Clue(each.detail, each.weight) for each in verdict.findings if each.detail != verdict.cause]
        if verdict.cause:
            clues.insert(0, Clue(verdict.cause, verdict.score - verdict.model_score - _weight_of(clues)))
        clues += self.assessment.model.clues(self.assessment, self.tokens, most)
        return clues, verdict.score - _weight_of(clues)

    def explained(self, most: int = CLUES_EXPLAINED) -> Verdict:
        clues, remainder = self.clues(most)
        return replace(self.verdict, explanation=Breakdown(tuple(clues), remainder, self.assessment.opinions))


class Judged(Struct, eq=False):
    case: Case
    by_recipient: list[Judgement]
    """In the order of `case.recipients`. Those who are judged alike share one."""
    for_site: Judgement | None = None
    """Of outgoing mail: without any recipient's lessons or exceptions."""

    @property
    def for_all(self) -> Judgement:
        """For a copy that must serve every recipient."""
        if len(self.by_recipient) == 1:
            return self.by_recipient[0]
        common = _for_one_copy(self.by_recipient)
        return _carrying(common, common.verdict, _common_action(self.by_recipient))

    def as_carried(self, copies: Copies) -> "Judged":
        """With the verdict that each recipient's copy will really have."""
        if copies == "each their own" or len(self.by_recipient) == 1:
            return self

        def copy_of(judgement: Judgement) -> object:
            return copies == "one" or (judgement.verdict.kind, judgement.verdict.reason)

        distinct = {id(each): each for each in self.by_recipient}
        sharing: dict[object, list[Judgement]] = {}
        for each in distinct.values():
            sharing.setdefault(copy_of(each), []).append(each)
        verdicts = {copy: _for_one_copy(judgements).verdict for copy, judgements in sharing.items()}
        action = _common_action(self.by_recipient)
        carried = {key: _carrying(each, verdicts[copy_of(each)], action) for key, each in distinct.items()}
        return replace(self, by_recipient=[carried[id(each)] for each in self.by_recipient])


def is_trained(shared: tuple[int, int], settings: Settings, layer: PersonalLayer | None = None) -> bool:
    """Whether there are enough lessons of each class to score mail, for the site or for one user."""
    # Held lessons wait for the shared model. They were not meant to judge mail without it.
    own = layer.unshared if layer and not layer.held else (0, 0)
    return min(shared[0] + own[0], shared[1] + own[1]) >= settings.model.min_lessons


def _weight_of(clues: list[Clue]) -> float:
    return sum([clue.weight for clue in clues])


def _severity(judgement: Judgement) -> tuple[int, float]:
    return _STRICTNESS[judgement.verdict.kind], judgement.verdict.score


def _for_one_copy(judgements: Sequence[Judgement]) -> Judgement:
    """The strictest, so that nobody's exception lifts it for the others.

    But one user's lessons or threshold must not flag the others' mail, so they count only where all agree.
    """
    if len(judgements) == 1:
        return judgements[0]
    tempered = [min(each, each.impersonal or each, key=_severity) for each in judgements]
    return max(min(judgements, key=_severity), *tempered, key=_severity)


def _common_action(judgements: Sequence[Judgement]) -> Action:
    """One reply for all: a message is never refused while one of them wants it."""
    actions = {each.verdict.action for each in judgements}
    return "reject" if actions == {"reject"} else "defer" if "defer" in actions else "deliver"


def _carrying(own: Judgement, copy: Verdict, action: Action) -> Judgement:
    """It keeps the recipient's own findings, since they must not be shown another's lists."""
    verdict = own.verdict
    if verdict is copy and verdict.action == action:
        return own
    if (verdict.kind, verdict.reason) != (copy.kind, copy.reason):
        cause = f"one copy served several recipients, and for them together it is {copy.kind}"
        verdict = replace(verdict, kind=copy.kind, reason=copy.reason, cause=cause)
    return replace(own, verdict=replace(verdict, score=copy.score, action=action))
