"""The look-ups of one message, which share one time budget and never raise.

Look-ups do not queue, so a slow zone uses up the time only of those who wait for its answers. To keep it so,
a check starts all that it can at once, and in the first stage.
"""

import asyncio
import time
from collections.abc import Iterable

from spamd.dns.answer import FAILED, NO_SUCH_NAME, Answer, Question, RecordType, can_be_asked
from spamd.dns.resolver import Resolver


class Lookups:
    __slots__ = ("_answers", "_deadline", "_resolver", "_tasks")

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._answers: dict[Question, Answer] = {}
        self._tasks: dict[Question, asyncio.Task[Answer]] = {}
        self._deadline: float | None = None

    def outcomes(self) -> list[str]:
        """One for each question that the cache could not answer."""
        asked = [self._answers[question] for question in self._tasks if question in self._answers]
        return ["failed" if answer.failed else "answered" for answer in asked]

    def cached(self, name: str, kind: RecordType) -> Answer | None:
        """The answer, if it can be had without waiting. A message always gets the same one."""
        question = (name.lower().removesuffix("."), kind)
        if not (answer := self._answers.get(question)):
            if not (answer := self._resolver.cached(question)):
                return None if can_be_asked(question[0]) else NO_SUCH_NAME
            self._answers[question] = answer
        return answer

    def start(self, name: str, kind: RecordType) -> None:
        """Have the answer fetched while the caller waits for others."""
        question = (name.lower().removesuffix("."), kind)
        if question not in self._tasks and not self.cached(name, kind) and self.seconds_left() > 0:
            self._tasks[question] = self._resolver.look_up(question)
            self._deadline = self._deadline or time.monotonic() + self.seconds_left()

    async def ask(self, name: str, kind: RecordType) -> Answer:
        """It does not yield to the loop if the answer is in the cache."""
        if answer := self.cached(name, kind):
            return answer
        self.start(name, kind)
        question = (name.lower().removesuffix("."), kind)
        task = self._tasks.get(question)
        if task and not task.done() and self.seconds_left() > 0:
            await asyncio.wait([task], timeout=self.seconds_left())
        answer = task.result() if task and task.done() and not task.cancelled() else FAILED
        return self._answers.setdefault(question, answer)

    async def ask_all(self, names: Iterable[str], kind: RecordType) -> list[Answer]:
        """Side by side."""
        for name in (names := list(names)):
            self.start(name, kind)
        return [await self.ask(name, kind) for name in names]

    def seconds_left(self) -> float:
        """The clock starts with the first question that has to go out."""
        if self._deadline is None:
            return self._resolver.settings.timeout_seconds
        return self._deadline - time.monotonic()
