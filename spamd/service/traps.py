"""Mail to a spam trap is learned as spam.

Anyone can send to a trap, or sign it up for a real newsletter. Even mail that is plainly spam may carry
the words of someone's wanted mail. So all traps teach as one user, whose lessons are always held.
"""

import time
from collections import deque
from contextlib import suppress

from spamd.checks.exemptions import NamedRecipients
from spamd.core import Label, Origin
from spamd.errors import SpamdError
from spamd.filter import Filter
from spamd.learning.planning import TRAPS, Feedback
from spamd.scan.judging import Judged
from spamd.service.lessons import LessonOperations
from spamd.service.repeating import every

LESSONS_AN_HOUR = 60
"""For each worker, so that a flood fills neither the ledger nor the history."""


class Traps:
    def __init__(self, filter: Filter, lessons: LessonOperations) -> None:
        self._filter, self._lessons = filter, lessons
        self._untaught: deque[Feedback] = deque(maxlen=LESSONS_AN_HOUR)
        self._caught_at: deque[float] = deque(maxlen=LESSONS_AN_HOUR)
        self.adopt()

    def adopt(self) -> None:
        """Take up the filter's settings."""
        self._traps = NamedRecipients(self._filter.settings.senders.spam_traps, self._filter.users)

    def catch(self, judged: Judged) -> None:
        """It never waits. Bounces are left alone, since they answer a forger and quote real servers."""
        case, now = judged.case, time.monotonic()
        if not self._traps or case.arrival.sender == "":
            return
        if len(self._caught_at) == LESSONS_AN_HOUR and now - self._caught_at[0] < 3_600:
            return
        for recipient, judgement in zip(case.recipients, judged.by_recipient, strict=True):
            reason, mail = judgement.verdict.reason, case.mail
            if recipient.address in self._traps and reason not in ("test", "exempt", "allowed"):
                features = judgement.tokens.features
                lesson = Feedback(mail.identity, TRAPS, Label.SPAM, features, Origin("trap"), seal=mail.seal)
                self._untaught.append(lesson)
                self._caught_at.append(now)
                return

    async def run(self) -> None:
        await every(1, self.flush)

    async def flush(self) -> None:
        with suppress(SpamdError):
            while self._untaught and self._filter.health().store_up:
                await self._lessons.give(self._untaught.popleft())
