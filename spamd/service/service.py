"""The filter as a daemon's fronts use it: calls to the store go to threads, and outcomes are counted."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from spamd.config.prepared import Prepared
from spamd.filter import Filter, Health
from spamd.journal.comparison import Comparison
from spamd.journal.recent import Recent
from spamd.metrics import Metrics
from spamd.service.accounts import AccountOperations
from spamd.service.background import Background
from spamd.service.checks import CheckOperations
from spamd.service.history import HistoryOperations
from spamd.service.journal import JournalOperations
from spamd.service.lessons import LessonOperations
from spamd.service.lists import ListOperations
from spamd.service.mail import MailOperations
from spamd.service.outbox import Outbox
from spamd.service.traps import Traps
from spamd.service.watches import WatchOperations


class Service:
    def __init__(self, filter: Filter, metrics: Metrics) -> None:
        self._filter = filter
        self.recent = Recent(filter.store, filter.settings.recent.max_messages)
        self.comparison = Comparison(
            filter.history, self.recent, metrics, lambda: filter.settings.policy.shadow
        )
        self._background = Background(filter, self.recent, self.comparison, metrics)
        self._feedback_thread = ThreadPoolExecutor(1, "feedback")
        self._asking_threads = ThreadPoolExecutor(2, "asking")
        self.lessons = LessonOperations(filter, self._feedback_thread, self.recent, metrics, self.measure)
        self.history = HistoryOperations(filter, self._asking_threads)
        self.journal = JournalOperations(filter, self._asking_threads, self.recent, self.comparison)
        self.lists = ListOperations(filter, self._asking_threads)
        self.watches = WatchOperations(filter, self._asking_threads)
        self._outbox = Outbox(filter, self.recent, self.lessons)
        self.accounts = AccountOperations(filter, self._asking_threads, metrics)
        self.checks = CheckOperations(filter, self._asking_threads, metrics)
        self._traps = Traps(filter, self.lessons)
        learners = self.checks.count, self._traps.catch
        self.mail = MailOperations(
            filter, self.recent, self.comparison, self._outbox, self.accounts, metrics, learners
        )

    def adopt(self, prepared: Prepared) -> None:
        self._filter.adopt(prepared.settings, prepared.users)
        self._traps.adopt()
        self.recent.capacity = prepared.settings.recent.max_messages

    async def run(self) -> None:
        """Do the background work until cancelled."""
        await asyncio.gather(self._background.run(), self._outbox.run(), self.checks.run(), self._traps.run())

    async def flush(self) -> None:
        """Write out the recent and outgoing mail that is still queued."""
        await self._outbox.flush()
        await self._traps.flush()
        await self.checks.flush()
        await self._background.flush()

    def close(self) -> None:
        self._feedback_thread.shutdown(cancel_futures=True)
        self._asking_threads.shutdown(cancel_futures=True)

    def health(self) -> Health:
        return self._filter.health()

    def user_of(self, address: str) -> str:
        return self._filter.users.resolve(address)

    def measure(self) -> None:
        self._background.measure()
