"""The limits on each user's outgoing mail: counting it, and what the postmaster can do about a limit."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from logging import ERROR
from typing import Any, NamedTuple

from cachetools import LRUCache

from spamd.config.person import Person
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.logs import event
from spamd.metrics import Metrics
from spamd.senders.accounts import MOST_ACCOUNTS, Account, Decision
from spamd.service.operations import Operations, in_thread


class Charge(NamedTuple):
    """What was counted of one message, before it was known whether the next hop would take it."""

    user: str
    is_spam: bool
    time: float


class AccountOperations(Operations):
    def __init__(self, filter: Filter, threads: ThreadPoolExecutor, metrics: Metrics) -> None:
        super().__init__(filter, threads)
        self._accounts, self._metrics = filter.accounts, metrics
        self._seen = LRUCache[str, Account](MOST_ACCOUNTS)
        """While the store is away, this worker counts on alone from what it last saw."""
        self._refunds: set[asyncio.Task[Any]] = set()

    @in_thread
    def listed(self) -> list[dict[str, Any]]:
        return [each.as_json(self._filter.settings.outgoing) for each in self._accounts.listed()]

    @in_thread
    def decide(self, user: str, decision: Decision) -> None:
        self._accounts.decide(Person(user, self._filter.users).name, decision)

    def counts(self, is_spam: bool) -> bool:
        """Whether there is a limit on such mail. Other mail never waits for the store."""
        limits = self._filter.settings.outgoing
        return bool(limits.max_recipients or (is_spam and limits.max_spam_recipients))

    async def charge(self, user: str, recipients: int, is_spam: bool) -> Charge | None:
        """Count a message, unless its user has reached a limit."""
        limits, now = self._filter.settings.outgoing, time.time()

        def counted(account: Account) -> Account:
            return account if account.is_stopped(limits, is_spam) else account.plus(recipients, is_spam, now)

        before, after = await self._change(user, counted)
        if after.is_stopped(limits, is_spam):
            self._metrics.outgoing_limits.inc()
            spam, every = after.counts
            fix = 'see "spamd accounts --help"'
            event("outgoing limit", ERROR, user=user, spam_recipients=spam, recipients=every, fix=fix)
        return None if before.is_stopped(limits, is_spam) else Charge(user, is_spam, now)

    def refund(self, charge: Charge, recipients: int) -> None:
        """For those who did not get the message, so that its retries do not add up."""
        change = self._change(charge.user, lambda each: each.plus(-recipients, charge.is_spam, charge.time))
        self._refunds.add(task := asyncio.create_task(change))
        task.add_done_callback(self._refunds.discard)

    async def _change(self, user: str, changed: Callable[[Account], Account]) -> tuple[Account, Account]:
        try:
            self._filter.require_store()
            before, after = await asyncio.to_thread(self._accounts.change, user, changed)
        except StoreUnavailable:
            before = self._seen.get(user, Account(user))
            after = changed(before)
        self._seen[user] = after
        return before, after
