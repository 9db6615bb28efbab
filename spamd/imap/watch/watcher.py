"""A worker's watch over the accounts that it holds: when each is polled, and how it fares.

The event loop only hands out turns. All talk with a server, and all parsing, is done by threads that belong
to that server, so a silent one holds up neither mail nor the others. Nothing ever waits for those threads.
"""

import asyncio
import logging
import math
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any, TypeVar, get_args

from spamd.config.imap import ImapAccount
from spamd.core import Label
from spamd.errors import SettingsError, StoreUnavailable
from spamd.front.context import FrontContext
from spamd.imap.client.faults import Cause, ImapFault
from spamd.imap.watch.bookmark import Bookmark
from spamd.imap.watch.polling import Poller
from spamd.logs import event, log
from spamd.mail.content import Mail
from spamd.service.watches import BEAT_SECONDS, WatchStatus

T = TypeVar("T")

THREADS_A_SERVER = 8
_TICK_SECONDS = 0.25
_POLLS_A_SECOND = 25
"""With many accounts the polls are spread out to this rate, but to no more than _LONGEST_SPREAD seconds."""
_LONGEST_SPREAD = 20
_PAUSES: dict[Cause, tuple[float, float]] = {
    "unreachable": (2, 60),
    "refused": (5, 300),
    "certificate": (10, 300),
    "throttled": (10, 900),
    "login": (10, 900),
}
"""The first pause after a failure and the longest, in seconds. It doubles in between."""


@dataclass(slots=True)
class _Watch:
    poller: Poller
    report: WatchStatus = field(default_factory=WatchStatus)
    published: WatchStatus | None = None
    due_at: float = 0.0
    is_busy: bool = False
    failures: int = 0
    paused_until: float = 0.0
    secret_changed_at: int = 0


class Watcher:
    def __init__(self, context: FrontContext) -> None:
        self._context, self._shared = context, context.service.watches
        self._loop = asyncio.get_running_loop()
        self._accounts: tuple[ImapAccount, ...] = ()
        self._by_key: dict[str, ImapAccount] = {}
        self._watches: dict[str, _Watch] = {}
        self._queues: dict[tuple[str, int], SimpleQueue[_Watch | None]] = {}
        self._threads = Counter[tuple[str, int]]()
        self._has_beaten = False
        metrics = context.metrics
        self._states = metrics.gauge("imap_accounts", "Watched IMAP accounts, by state.", "livesum", "state")
        self._connections = metrics.gauge("imap_connections", "Open IMAP connections.", "livesum")
        self._failures = metrics.counter("imap_failures", "IMAP polls that failed.", cause=get_args(Cause))
        self._moves = metrics.counter(
            "imap_moves", "Moves found over IMAP, by their lesson.", result=("ham", "spam", "skipped")
        )
        self._measure()
        self._tasks = [asyncio.create_task(self._hold_leases()), asyncio.create_task(self._hand_out_turns())]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        for watch in self._watches.values():
            if not watch.is_busy:
                watch.poller.disconnect()
        for server in self._threads.elements():
            self._queues[server].put(None)
        if self._has_beaten:
            with suppress(StoreUnavailable):
                await self._shared.give_up()

    def load(self, account: ImapAccount) -> Bookmark:
        return Bookmark.decode(self._for(account, self._shared.bookmark, account.key))

    def save(self, account: ImapAccount, bookmark: Bookmark) -> None:
        self._for(account, self._shared.save_bookmark, account.key, bookmark.looked_at, bookmark.encode())

    def teach(self, account: ImapAccount, mail: Mail, label: Label) -> None:
        user = account.settings.user or account.url.user
        self._for(account, self._context.service.lessons.teach, mail, label, user, "imap")
        self._moves.labels(str(label)).inc()

    def skip(self, account: ImapAccount, reason: str) -> None:
        self._moves.labels("skipped").inc()
        event("a moved message was not taught", logging.WARNING, account=account.url, cause=reason)

    def _for(
        self, account: ImapAccount, call: Callable[..., Coroutine[Any, Any, T]], *arguments: object
    ) -> T:
        """From a polling thread, and only while the account is this worker's."""
        if not self._shared.holds(account.key):
            raise StoreUnavailable("this worker no longer holds the account")
        return asyncio.run_coroutine_threadsafe(call(*arguments), self._loop).result()

    async def _hold_leases(self) -> None:
        while True:
            self._adopt(self._context.prepared.imap)
            is_done = True
            try:
                if self._accounts or self._has_beaten:
                    is_done = await self._renew()
            except StoreUnavailable:
                pass
            except Exception:
                log.exception("sharing out the IMAP accounts failed")
            self._measure()
            await asyncio.sleep(BEAT_SECONDS if is_done else 0)

    async def _renew(self) -> bool:
        keys, self._has_beaten = list(self._by_key), True
        is_done = await self._shared.renew(keys)
        for key in keys:
            if key not in self._watches and self._shared.holds(key):
                self._watches[key] = _Watch(Poller(self._by_key[key], self))
                self._give_turn(self._watches[key])
        changed = {key: each for key, each in self._watches.items() if each.report != each.published}
        if reports := {key: each.report for key, each in changed.items()}:
            await self._shared.publish(reports)
            for key, watch in changed.items():
                watch.published = reports[key]
        return is_done

    def _adopt(self, accounts: tuple[ImapAccount, ...]) -> None:
        """After SIGHUP whatever failed is tried again, unless its server asked for the pause."""
        if accounts is not self._accounts:
            self._accounts, self._by_key = accounts, {account.key: account for account in accounts}
            for watch in self._watches.values():
                if watch.report.state != "throttled":
                    watch.paused_until = 0.0
        for key, watch in list(self._watches.items()):
            if not watch.is_busy and (
                self._by_key.get(key) != watch.poller.account or not self._shared.holds(key)
            ):
                self._watches.pop(key).poller.disconnect()

    async def _hand_out_turns(self) -> None:
        while True:
            now = time.monotonic()
            for key, watch in self._watches.items():
                if watch.due_at <= now and not watch.is_busy and self._shared.holds(key):
                    self._give_turn(watch)
            await asyncio.sleep(_TICK_SECONDS if self._accounts else BEAT_SECONDS)

    def _give_turn(self, watch: _Watch) -> None:
        url = watch.poller.account.url
        server = (url.host, url.port)
        queue = self._queues.setdefault(server, SimpleQueue())
        if self._threads[server] < THREADS_A_SERVER and (not self._threads[server] or watch.due_at == 0):
            # An executor's threads would be waited for when the process ends.
            threading.Thread(target=self._work, args=[queue], name="imap", daemon=True).start()
            self._threads[server] += 1
        watch.is_busy = True
        queue.put(watch)

    def _work(self, queue: SimpleQueue[_Watch | None]) -> None:
        while watch := queue.get():
            self._take_turn(watch)
            spread = min(len(self._watches) / _POLLS_A_SECOND, _LONGEST_SPREAD)
            interval = max(watch.poller.account.settings.poll_seconds, spread) * random.uniform(0.85, 1)
            watch.due_at = time.monotonic() + (
                0 if watch.poller.has_lessons_due and not watch.failures else interval
            )
            if watch.paused_until > time.monotonic():
                watch.due_at = min(watch.due_at, watch.paused_until)
            watch.is_busy = False

    def _take_turn(self, watch: _Watch) -> None:
        poller = watch.poller
        has_new_secret = (
            watch.report.state == "login" and _secret_changed_at(poller.account) != watch.secret_changed_at
        )
        if time.monotonic() < watch.paused_until and not has_new_secret:
            return
        if not poller.is_connected:
            watch.secret_changed_at = _secret_changed_at(poller.account)
        try:
            poller.poll()
        except (StoreUnavailable, CancelledError):
            poller.has_lessons_due = False
        except ImapFault as fault:
            self._fail(watch, fault)
        except SettingsError as error:
            self._fail(watch, ImapFault("login", str(error)))
        except Exception:
            log.exception("polling an IMAP account failed")
            self._fail(watch, ImapFault("refused", "a fault in spamd; see its log"))
        else:
            watch.failures, watch.paused_until = 0, 0.0
            self._report(watch, WatchStatus("no_folder" if poller.problem else "watching", poller.problem))

    def _fail(self, watch: _Watch, fault: ImapFault) -> None:
        first, longest = _PAUSES[fault.cause]
        pause = min(math.ldexp(first, min(watch.failures, 20)), longest) * random.uniform(0.8, 1)
        watch.failures, watch.paused_until = watch.failures + 1, time.monotonic() + max(pause, fault.wait)
        self._failures.labels(fault.cause).inc()
        self._report(watch, WatchStatus(fault.cause, str(fault)))

    def _report(self, watch: _Watch, report: WatchStatus) -> None:
        if report != watch.report:
            watch.report, level = report, logging.INFO if report.state == "watching" else logging.WARNING
            account = watch.poller.account.url
            event("imap", level, account=account, state=report.state, cause=report.detail or None)

    def _measure(self) -> None:
        states = Counter(watch.report.state for watch in self._watches.values())
        for state in ("starting", "watching", "no_folder", *get_args(Cause)):
            self._states.labels(state).set(states[state])
        self._connections.set(sum(watch.poller.is_connected for watch in self._watches.values()))


def _secret_changed_at(account: ImapAccount) -> int:
    file = account.settings.password_file or account.settings.token_file
    try:
        return file.stat().st_mtime_ns if file else 0
    except OSError:
        return 0
