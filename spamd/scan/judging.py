"""One message's verdict for each of its users: the model's score, the checks' findings, then the policy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from spamd.config.schema import Settings
from spamd.core import SITE, Breakdown, Clue, Finding, Label, Verdict
from spamd.mail.content import Mail
from spamd.model.features import Tokens
from spamd.model.scoring import Assessment, Model, PersonalLayer
from spamd.replica.model_copy import ModelCopy
from spamd.scan import policy
from spamd.scan.policy import Rules

CLUES_EXPLAINED = 10
_MARKS = {
    Label.HAM: Finding("marked", ("ham",), "this user marked this message as ham"),
    Label.SPAM: Finding("marked", ("spam",), "this user marked this message as spam"),
}


@dataclass(slots=True)
class Judgement:
    """A verdict that can still be explained later, whatever is learned meanwhile."""

    verdict: Verdict
    tokens: Tokens
    _finding: Finding | None
    _model: Model
    _assessment: Assessment

    @property
    def cause(self) -> str:
        """Why the verdict is not simply the model's, if it is not."""
        return self._finding.detail if self._finding else ""

    def clues(self, most: int) -> tuple[list[Clue], float]:
        """Up to `most` each way, and the remainder with which they add up to the score."""
        verdict, clues = self.verdict, self._model.clues(self._assessment, self.tokens, most)
        if self._finding and (moved := verdict.score - verdict.model_score):
            clues.insert(0, Clue(self._finding.detail, moved))
        return clues, verdict.score - sum([clue.weight for clue in clues])

    def explained(self, most: int = CLUES_EXPLAINED) -> Verdict:
        clues, remainder = self.clues(most)
        return replace(
            self.verdict, explanation=Breakdown(tuple(clues), remainder, self._assessment.opinions)
        )


@dataclass(frozen=True, slots=True)
class Judge:
    copy: ModelCopy
    model: Model
    settings: Settings

    def judge(
        self, tokens: Tokens, mail: Mail, users: Sequence[str], rules: Sequence[Rules] = ()
    ) -> list[Judgement]:
        """One for each user, from the layers that this process already holds. `rules` has theirs, if any."""
        copy, features, settings = self.copy, tokens.features, self.settings
        with copy.reading:
            counts = copy.counts(features.slots)
            # Recipients who have taught nothing are judged as the site is.
            names = [user if user in copy.layers or copy.marks.per_user[user] else SITE for user in users]

            def judge_for(user: str, rules: Rules) -> Judgement:
                layer = copy.layers.get(user)
                assessment = self.model.assess(features, counts, layer)
                trained = is_trained(counts.lessons, settings, layer)
                if not math.isfinite(score := float(assessment.score)):
                    raise ArithmeticError("the score is not a number")
                if (mark := copy.marks.on(mail, user, settings.policy.subject_prefix)) is not None:
                    rules = rules._replace(findings=(_MARKS[mark], *rules.findings))
                verdict, finding = policy.decide(mail.identity, score, trained, rules, settings.policy)
                return Judgement(verdict, tokens, finding, self.model, assessment)

            cases = list(zip(names, rules or [Rules()] * len(users), strict=True))
            judged = {case: judge_for(*case) for case in set(cases)}
        return [judged[case] for case in cases]


def is_trained(shared: tuple[int, int], settings: Settings, layer: PersonalLayer | None = None) -> bool:
    """Whether there are enough lessons of each class to score mail, for the site or for one user."""
    own = layer.unshared if layer else (0, 0)
    return min(shared[0] + own[0], shared[1] + own[1]) >= settings.model.min_lessons
