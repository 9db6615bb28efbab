"""Once a user's message has left, it is remembered, and the message that it answers is learned."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from spamd.config.users import Users
from spamd.core import SITE, Arrival, Label, Origin, Verdict
from spamd.errors import SpamdError
from spamd.filter import Filter
from spamd.journal.recent import FLUSH_SECONDS, Entry, Recent
from spamd.learning.planning import Feedback
from spamd.logs import log
from spamd.senders.addresses import addresses_in, without_tag
from spamd.senders.sent import Outgoing
from spamd.service.lessons import LessonOperations
from spamd.store.interface import Record

_QUEUED_KEYS, _QUEUED_ANSWERS = 50_000, 1_000
_MOST_MARKERS = 1_000
"""Beside a message's recipients, this many other users' marks on it are looked for."""
_NEVER_LEARNED = ("test", "blocked", "impersonation")
"""Answering a forged boss does not make the forgery ham."""


class Letter(NamedTuple):
    """An outgoing message that has been scanned."""

    outgoing: Outgoing
    users: Sequence[str]
    recipients: Sequence[str]
    is_spam: bool


@dataclass(frozen=True, slots=True)
class Sent:
    verdict: Verdict
    correspondents: int
    learned: bool
    """Whether the message that it answers was learned as ham."""

    def as_json(self) -> dict[str, Any]:
        return {
            "id": self.verdict.identity,
            "verdict": self.verdict.kind,
            "correspondents": self.correspondents,
            "learned": self.learned,
        }


def writers_of(arrival: Arrival, users: Users) -> list[str]:
    """Whose mail it is. Replies come to an address, so the login ann also stands for ann@anywhere."""
    login, sender = users.resolve(arrival.login), users.resolve(arrival.sender or "")
    if not login or sender.rpartition("@")[0] == login:
        return [user for user in (login, sender) if user]
    return [login]


class Outbox:
    """Mail never waits for it. While the store is away it keeps a bounded queue."""

    def __init__(self, filter: Filter, recent: Recent, lessons: LessonOperations) -> None:
        self._filter, self._recent, self._lessons = filter, recent, lessons
        self._unwritten: deque[Record] = deque(maxlen=_QUEUED_KEYS)
        self._answers: deque[Letter] = deque(maxlen=_QUEUED_ANSWERS)
        self._has_work = asyncio.Event()
        self._writing = asyncio.Lock()

    def add(self, letter: Letter) -> None:
        self._unwritten += self._records(letter)
        if self._may_teach(letter):
            self._answers.append(letter)
        self._has_work.set()

    async def settle(self, letter: Letter) -> tuple[int, bool]:
        """The same at once, or StoreUnavailable. It returns the last two fields of a Sent."""
        self._filter.require_store()
        records = self._records(letter)
        await asyncio.to_thread(self._filter.remember, records)
        makes_friends = records and not (letter.is_spam or letter.outgoing.is_automatic)
        learned = self._may_teach(letter) and await self._learn_answered(letter)
        return len(letter.recipients) if makes_friends else 0, learned

    async def run(self) -> None:
        """Work off the queue until cancelled."""
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            try:
                await self.flush()
            except Exception:
                log.exception("remembering outgoing mail failed")
            if self._unwritten or self._answers:
                self._has_work.set()
            # Each write is a piece of news for every worker, so a burst of mail goes in few of them.
            await asyncio.sleep(FLUSH_SECONDS / 5)

    async def flush(self) -> None:
        async with self._writing:
            with suppress(SpamdError):
                self._filter.require_store()
                await self._write()
                while self._answers:
                    await self._learn_answered(self._answers.popleft())
                    await self._write()

    async def _write(self) -> None:
        if not (records := list(self._unwritten)):
            return
        self._unwritten.clear()
        try:
            await asyncio.to_thread(self._filter.remember, records)
        except (SpamdError, asyncio.CancelledError):
            self._unwritten = deque([*records, *self._unwritten], maxlen=_QUEUED_KEYS)
            raise

    def _records(self, letter: Letter) -> list[Record]:
        settings, now = self._filter.settings.senders, time.time()
        if not (settings.remember_days and settings.max_remembered):
            return []
        keys = [
            key
            for user in letter.users
            for key in letter.outgoing.keys(user, letter.recipients, letter.is_spam)
        ]
        return [Record(key, now, b"1") for key in keys]

    def _may_teach(self, letter: Letter) -> bool:
        return self._filter.settings.senders.learn_from_replies and bool(
            letter.outgoing.answers and letter.users
        )

    async def _learn_answered(self, letter: Letter) -> bool:
        recipients = set(map(without_tag, letter.recipients))
        for user in reversed(letter.users):
            entries = await self._recent.answered([letter.outgoing.answers], user)
            # Anyone can copy a Message-ID, and a message that is forwarded to the help desk is not answered.
            entries = [each for each in entries if not recipients.isdisjoint(_answer_addresses(each))]
            if len(entries) == 1:
                return await self._learn(entries[0], user)
        return False

    async def _learn(self, entry: Entry, user: str) -> bool:
        if entry.reason in _NEVER_LEARNED or await asyncio.to_thread(self._is_marked, entry):
            return False
        features, seal = await self._recent.features(entry.id)
        if features is None:
            return False
        feedback = Feedback(entry.id, user, Label.HAM, features, Origin("reply"), seal=seal)
        return (await self._lessons.give(feedback, unless_marked=True)).outcome == "learned"

    def _is_marked(self, entry: Entry) -> bool:
        store = self._filter.store
        users = {SITE, *entry.users, *itertools.islice(store.users(), _MOST_MARKERS)}
        return any(store.look([(user, entry.id) for user in users]).lessons)


def _answer_addresses(entry: Entry) -> set[str]:
    fields = entry.sender, entry.author.reply_to
    found = addresses_in(field.encode(errors="replace") for field in fields)
    return {without_tag(address) for address in (entry.author.address, *found)}
