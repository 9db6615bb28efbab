"""What the users' page asks of the store and the journal, and the mail that a daemon sends by itself."""

import asyncio
import random
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from logging import WARNING
from typing import TypeVar

from spamd.access.choices import Choices, choices_of, save_choices
from spamd.access.signing import signature
from spamd.access.tokens import Token, TokenUse, key_of
from spamd.config.page import Rhythm
from spamd.errors import SpamdError, StoreUnavailable
from spamd.filter import Filter
from spamd.journal.rows import DAY, Query
from spamd.logs import event
from spamd.notices.digests import Digests, end_of_period
from spamd.notices.items import Item, items_of
from spamd.notices.links import mail_link, may_ask
from spamd.notices.post import MaybeSent, NotSent, Undeliverable, Unreachable
from spamd.service.operations import Operations, in_thread
from spamd.service.recorder import Recorder
from spamd.service.repeating import every

T = TypeVar("T")
SESSION_SECONDS = 14 * DAY
_LOOK_SECONDS, _RETRY_SECONDS = 5, 300
_MOST_WAITING_LINKS = 1_000


class PageOperations(Operations):
    """They have threads of their own, since anyone can call on the page."""

    def __init__(self, filter: Filter, recorder: Recorder) -> None:
        super().__init__(filter, ThreadPoolExecutor(2, "page"))
        self._recorder = recorder
        self._posting_threads = ThreadPoolExecutor(2, "posting")
        self._mailing: set[asyncio.Task[None]] = set()
        self._digests_done: tuple[datetime, object] | None = None
        """The day, and the settings, for which this worker has left no digest unsent."""

    @in_thread
    def find(self, secret: str, purpose: TokenUse) -> Token | None:
        return self._filter.tokens.find(key_of(secret), purpose)

    @in_thread
    def sign_in(self, link: str) -> str:
        """Use up a link, and return the secret of a session. It is empty if the link is no good."""
        tokens = self._filter.tokens
        token = tokens.redeem(key_of(link))
        return tokens.create("user", token.owner, "session", SESSION_SECONDS)[0] if token else ""

    @in_thread
    def sign_out(self, secret: str) -> None:
        if session := self._filter.tokens.find(key_of(secret), "session"):
            self._filter.tokens.revoke(session, "session")

    @in_thread
    def proof(self, user: str, session: str) -> str:
        """What the forms of this visitor carry, and another site cannot know."""
        return signature(self._filter.store, "form", user, session)

    @in_thread
    def choices(self, user: str) -> Choices:
        return choices_of(self._filter.store, user)

    @in_thread
    def choose(self, user: str, choices: Choices) -> None:
        save_choices(self._filter.store, user, choices)
        with suppress(StoreUnavailable):
            self._filter.catch_up()

    async def items(self, queries: list[Query], most: int) -> list[Item]:
        self._filter.require_store()
        return await self._recorder.read(lambda journal: items_of(self._filter, journal, queries, most))

    async def ask_for_link(self, typed: str, client: str) -> bool:
        """False if this client has asked too often. All that depends on the address is done afterwards."""
        if len(self._mailing) >= _MOST_WAITING_LINKS or not await self._may_ask(client):
            return False
        self._mailing.add(task := asyncio.create_task(self._mail_link(typed)))
        task.add_done_callback(self._mailing.discard)
        return True

    async def run(self) -> None:
        """Send the digests as they fall due, until cancelled."""
        try:
            await every(_LOOK_SECONDS, self._send_digests)
        finally:
            self._posting_threads.shutdown(wait=False, cancel_futures=True)

    @in_thread
    def _may_ask(self, client: str) -> bool:
        return may_ask(self._filter.store, client)

    async def _mail_link(self, typed: str) -> None:
        # At a moment that nobody can foresee, so that the work does not show in the time of an answer.
        await asyncio.sleep(random.uniform(0.1, 1))
        try:
            if await self._posting(lambda: mail_link(self._filter, self._recorder.journal, typed)):
                event("sign-in link sent", user=self._filter.users.resolve(typed))
        except SpamdError as error:
            event("a sign-in link was not sent", WARNING, cause=error)

    async def _send_digests(self) -> None:
        notices = self._filter.settings.notices
        due = end_of_period("daily", notices.digest_hour), notices
        if not (notices.sender and due != self._digests_done and self._filter.health().store_up):
            return
        digests = Digests(self._filter, self._recorder.journal)
        try:
            readers = await self._posting(digests.readers)
            if all([await self._send_digest(digests, *each) for each in readers.items()]):
                self._digests_done = due
                return
        except SpamdError as error:
            event("digests are put off", WARNING, cause=error)
        await asyncio.sleep(_RETRY_SECONDS)

    async def _send_digest(self, digests: Digests, user: str, rhythm: Rhythm) -> bool:
        """False if it should be tried again."""
        digest = await self._posting(lambda: digests.prepare(user, rhythm, is_scheduled=True))
        if digest is None:
            return True
        try:
            if await self._posting(lambda: digests.send(digest)):
                event("digest sent", user=user, messages=len(digest.items))
        except Unreachable:
            raise
        except (NotSent, Undeliverable, MaybeSent) as error:
            event("a digest failed", WARNING, user=user, cause=error)
            return not isinstance(error, NotSent)
        return True

    async def _posting(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._posting_threads, work)
