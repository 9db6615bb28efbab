"""Teaching. Feedback either reaches the store before the call returns, or raises StoreUnavailable."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from spamd.access.scope import Scope
from spamd.core import Label, Lesson, Origin
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.journal.rows import Query
from spamd.journal.tracing import within
from spamd.learning.planning import Feedback, Taught
from spamd.logs import event
from spamd.mail.content import Mail
from spamd.metrics import Metrics
from spamd.service.operations import Operations, in_thread
from spamd.service.recorder import Recorder

_UNNAMED = Scope("site")
"""For the fronts that know no tokens."""


class LessonOperations(Operations):
    def __init__(
        self,
        filter: Filter,
        threads: ThreadPoolExecutor,
        recorder: Recorder,
        metrics: Metrics,
        measure: Callable[[], None],
    ) -> None:
        super().__init__(filter, threads)
        self._recorder, self._metrics, self._measure = recorder, metrics, measure

    async def teach(
        self,
        mail: Mail,
        label: Label | None,
        user: str,
        source: str,
        is_personal: bool = False,
        scope: Scope = _UNNAMED,
    ) -> Taught:
        """Learn a message that was read with `learning` on, or forget it if the label is None."""
        return await self.give(
            self._filter.feedback(mail, label, user, Origin(source, actor=scope.actor), is_personal)
        )

    async def teach_recent(
        self,
        identity: str,
        label: Label | None,
        user: str,
        source: str,
        is_personal: bool = False,
        scope: Scope = _UNNAMED,
    ) -> Taught | None:
        """The same from the journal. None if no such message came for anyone within the scope."""
        self._filter.require_store()
        owner = self._filter.users.resolve(user)
        feedback = Feedback(identity, owner, label, None, Origin(source, actor=scope.actor), is_personal)
        if label is None and await self.current(identity, user):
            return await self.give(feedback)
        if (known := await self._recorder.teachable(identity)) is None:
            return None
        own = within(Query(id=identity, with_checked=True), scope, self._filter.users)
        if scope.role != "site" and not await self._recorder.read(lambda journal: journal.newest(own, 1)):
            return None
        return await self.give(
            replace(feedback, features=known.features, seal=known.seal, author=known.author)
        )

    async def give(self, feedback: Feedback, unless_marked: bool = False) -> Taught:
        """Teach, and count and log the outcome."""
        action = "forget" if feedback.label is None else str(feedback.label)
        try:
            taught = await self._store(feedback, unless_marked)
        except StoreUnavailable:
            self._metrics.feedback.labels(action, "unavailable").inc()
            raise
        self._metrics.feedback.labels(action, taught.outcome).inc()
        self._measure()
        if taught.corrects:
            self._metrics.corrections.labels(action).inc()
            self._recorder.count_correction(action, feedback.user)
        event(
            "feedback", id=feedback.identity, user=feedback.user or None, label=action, result=taught.outcome
        )
        return taught

    @in_thread
    def current(self, identity: str, user: str) -> Lesson | None:
        """The user's lesson on a message. Scans see it from now on, even if another worker took it."""
        self._filter.catch_up()
        names = self._filter.copy.names.of(self._filter.users.resolve(user))
        return next(filter(None, self._filter.store.look([(name, identity) for name in names]).lessons), None)

    @in_thread
    def _store(self, feedback: Feedback, unless_marked: bool) -> Taught:
        return self._filter.teach(feedback, unless_marked)
