"""The filter as a daemon's fronts use it: calls to the store go to threads, and outcomes are counted."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from spamd.config.prepared import Prepared
from spamd.filter import Filter, Health
from spamd.journal.journal import Journal
from spamd.metrics import Metrics
from spamd.service.access import AccessOperations
from spamd.service.accounts import AccountOperations
from spamd.service.background import Background
from spamd.service.checks import CheckOperations
from spamd.service.history import HistoryOperations
from spamd.service.journal import JournalOperations
from spamd.service.lessons import LessonOperations
from spamd.service.lists import ListOperations
from spamd.service.mail import MailOperations
from spamd.service.outbox import Outbox
from spamd.service.page import PageOperations
from spamd.service.recorder import Recorder
from spamd.service.traps import Traps
from spamd.service.watches import WatchOperations


class Service:
    def __init__(self, filter: Filter, metrics: Metrics, journal: Journal) -> None:
        self._filter = filter
        self.recorder = Recorder(filter, journal, metrics)
        self.journal = JournalOperations(filter, self.recorder, metrics)
        self._background = Background(filter, self.journal, metrics)
        self._feedback_thread = ThreadPoolExecutor(1, "feedback")
        self._asking_threads = ThreadPoolExecutor(2, "asking")
        self.lessons = LessonOperations(filter, self._feedback_thread, self.recorder, metrics, self.measure)
        self.history = HistoryOperations(filter, self._asking_threads)
        self.lists = ListOperations(filter, self._asking_threads)
        self.access = AccessOperations(filter)
        self.page = PageOperations(filter, self.recorder)
        self.watches = WatchOperations(filter, self._asking_threads)
        self._outbox = Outbox(filter, self.recorder, self.lessons)
        self.accounts = AccountOperations(filter, self._asking_threads, metrics)
        self.checks = CheckOperations(filter, self._asking_threads, metrics)
        self._traps = Traps(filter, self.lessons)
        learners = self.checks.count, self._traps.catch
        self.mail = MailOperations(filter, self.recorder, self._outbox, self.accounts, metrics, learners)

    def adopt(self, prepared: Prepared) -> None:
        self._filter.adopt(prepared.settings, prepared.users)
        self._traps.adopt()
        self.recorder.adopt()

    async def run(self) -> None:
        """Do the background work until cancelled."""
        await asyncio.gather(
            self._background.run(),
            self._outbox.run(),
            self.access.run(),
            self.page.run(),
            self.recorder.run(),
            self.checks.run(),
            self._traps.run(),
        )

    async def flush(self) -> None:
        """Write out the journal's rows and the outgoing mail that are still queued."""
        await self._outbox.flush()
        await self._traps.flush()
        await self.checks.flush()
        await self.recorder.flush()

    def close(self) -> None:
        self.recorder.close()
        self._feedback_thread.shutdown(cancel_futures=True)
        self._asking_threads.shutdown(cancel_futures=True)

    def health(self) -> Health:
        return self._filter.health()

    def user_of(self, address: str) -> str:
        return self._filter.users.resolve(address)

    def measure(self) -> None:
        self._background.measure()
