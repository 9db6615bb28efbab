"""Once a user's message has left, it is remembered, and the message that it answers is learned."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from spamd.core import Verdict
from spamd.errors import SpamdError
from spamd.filter import Filter
from spamd.senders.letters import Letter
from spamd.senders.sent import correspondent_key
from spamd.service.answers import Answers
from spamd.service.lessons import LessonOperations
from spamd.service.recorder import FLUSH_SECONDS, Recorder
from spamd.service.repeating import every
from spamd.store.interface import Record

_QUEUED_KEYS, _QUEUED_ANSWERS = 50_000, 1_000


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


class Outbox:
    """Mail never waits for it. While the store is away it keeps a bounded queue."""

    def __init__(self, filter: Filter, recorder: Recorder, lessons: LessonOperations) -> None:
        self._filter, self._answers = filter, Answers(filter, recorder, lessons)
        self._unwritten: deque[Record] = deque(maxlen=_QUEUED_KEYS)
        self._unconsidered: deque[Letter] = deque(maxlen=_QUEUED_ANSWERS)
        self._has_work = asyncio.Event()
        self._writing = asyncio.Lock()

    def add(self, letter: Letter) -> None:
        self._unwritten += self._records(letter, letter.own_keys())
        if _is_answer(letter):
            self._unconsidered.append(letter)
        else:
            self._unwritten += self._records(letter, letter.trust_keys(letter.recipients))
        self._has_work.set()

    async def settle(self, letter: Letter) -> tuple[int, bool]:
        """The same at once, or StoreUnavailable. It returns the last two fields of a Sent."""
        self._filter.require_store()
        trusted, learned = await self._trusted(letter)
        trust = self._records(letter, letter.trust_keys(trusted))
        await asyncio.to_thread(self._filter.remember, trust + self._records(letter, letter.own_keys()))
        return len(trusted) if trust and letter.makes_correspondents else 0, learned

    async def run(self) -> None:
        """Work off the queue until cancelled."""
        # Each write is a piece of news for every worker, so a burst of mail goes in few of them.
        await every(FLUSH_SECONDS / 5, self._flush_when_needed)

    async def _flush_when_needed(self) -> None:
        if not (self._unwritten or self._unconsidered):
            self._has_work.clear()
            await self._has_work.wait()
        await self.flush()

    async def flush(self) -> None:
        async with self._writing:
            with suppress(SpamdError):
                self._filter.require_store()
                await self._write()
                while self._unconsidered:
                    letter = self._unconsidered.popleft()
                    trusted, _ = await self._trusted(letter)
                    self._unwritten += self._records(letter, letter.trust_keys(trusted))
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

    async def _trusted(self, letter: Letter) -> tuple[Sequence[str], bool]:
        """The recipients who earn trust, and whether the message that they sent was learned."""
        if not _is_answer(letter):
            return letter.recipients, False
        match parent := await self._answers.consider(letter):
            case "unwanted":
                return [], False
            case "unknown":  # It may have been flagged, so only those who were trusted before stay so.
                return await asyncio.to_thread(self._correspondents, letter), False
        return letter.recipients, parent == "learned"

    def _correspondents(self, letter: Letter) -> list[str]:
        def is_known(address: str) -> bool:
            return any(
                self._filter.remembered.get_all([correspondent_key(each, address) for each in letter.users])
            )

        return list(filter(is_known, letter.recipients))

    def _records(self, letter: Letter, keys: list[str]) -> list[Record]:
        settings, now = self._filter.settings.senders, time.time()
        if not (settings.remember_days and settings.max_remembered):
            return []
        return [Record(key, now, letter.holder) for key in dict.fromkeys(keys)]


def _is_answer(letter: Letter) -> bool:
    return bool(letter.users and letter.outgoing.parent) and not letter.outgoing.is_auto_reply
