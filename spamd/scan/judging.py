"""What a scan comes to: a verdict for each recipient, with all that is needed to explain it."""

from dataclasses import dataclass, replace

from spamd.checks.check import Case
from spamd.config.schema import Settings
from spamd.core import Breakdown, Clue, Verdict
from spamd.model.features import Tokens
from spamd.model.scoring import Assessment, PersonalLayer

CLUES_EXPLAINED = 10


@dataclass(slots=True)
class Judgement:
    """A verdict that can still be explained later, whatever is learned meanwhile."""

    verdict: Verdict
    tokens: Tokens
    _assessment: Assessment

    def clues(self, most: int) -> tuple[list[Clue], float]:
        """The findings and up to `most` clues each way, and the remainder that makes up the score."""
        verdict = self.verdict
        clues = [Clue(finding.detail, finding.weight) for finding in verdict.findings if finding.weight]
        if verdict.cause and (moved := verdict.score - verdict.model_score - _weight_of(clues)):
            clues.insert(0, Clue(verdict.cause, moved))
        clues += self._assessment.model.clues(self._assessment, self.tokens, most)
        return clues, verdict.score - _weight_of(clues)

    def explained(self, most: int = CLUES_EXPLAINED) -> Verdict:
        clues, remainder = self.clues(most)
        return replace(
            self.verdict, explanation=Breakdown(tuple(clues), remainder, self._assessment.opinions)
        )


@dataclass(slots=True)
class Judged:
    case: Case
    by_recipient: list[Judgement]
    """In the order of `case.recipients`. Those who are judged alike share one."""

    @property
    def for_all(self) -> Judgement:
        """For a copy that must serve every recipient: the mildest."""
        return min(self.by_recipient, key=_severity)


def is_trained(shared: tuple[int, int], settings: Settings, layer: PersonalLayer | None = None) -> bool:
    """Whether there are enough lessons of each class to score mail, for the site or for one user."""
    own = layer.unshared if layer else (0, 0)
    return min(shared[0] + own[0], shared[1] + own[1]) >= settings.model.min_lessons


def _weight_of(clues: list[Clue]) -> float:
    return sum([clue.weight for clue in clues])


def _severity(judgement: Judgement) -> tuple[bool, bool, float]:
    verdict = judgement.verdict
    return verdict.kind == "spam", verdict.action == "reject", verdict.score
