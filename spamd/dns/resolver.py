"""A worker's cache of answers, and the look-ups that it has under way. Use it from one thread."""

import asyncio
from collections.abc import MutableMapping, Sequence
from functools import cached_property

from spamd.config.dns import DnsSettings, NameServer
from spamd.dns.answer import Answer, Question

CACHE_BYTES = 16 << 20
MAX_UNDER_WAY = 1_000
"""Past this the oldest look-up is given up. So slow zones push out their own, and keep nobody waiting."""
LONGEST_TTL, LONGEST_NEGATIVE_TTL, FAILURE_TTL = 86_400, 3_600, 5


class Resolver:
    """It loads no library and opens no socket until it is asked something."""

    def __init__(self, settings: DnsSettings) -> None:
        self.settings = settings
        self._under_way: dict[Question, asyncio.Task[Answer]] = {}

    @cached_property
    def servers(self) -> Sequence[NameServer]:
        from spamd.dns.exchange import system_servers

        return self.settings.servers or system_servers()

    def cached(self, question: Question) -> Answer | None:
        kept = self._cache.get(question)
        return kept[0] if kept else None

    def look_up(self, question: Question) -> asyncio.Task[Answer]:
        """All who ask the same share one task, so none may cancel it. It is cancelled if it is given up."""
        if not (task := self._under_way.get(question)) or task.done():
            if len(self._under_way) >= MAX_UNDER_WAY:
                self._under_way.pop(next(iter(self._under_way))).cancel()
            task = self._under_way[question] = asyncio.create_task(self._fetch(question, self.servers))
        return task

    async def _fetch(self, question: Question, servers: Sequence[NameServer]) -> Answer:
        from spamd.dns.exchange import exchange

        try:
            answer, ttl = await exchange(question, servers, self.settings.timeout_seconds)
        finally:
            if self._under_way.get(question) is asyncio.current_task():
                del self._under_way[question]
        longest = LONGEST_TTL if answer.records else LONGEST_NEGATIVE_TTL
        self._cache[question] = answer, FAILURE_TTL if answer.failed else min(ttl, longest)
        return answer

    @cached_property
    def _cache(self) -> MutableMapping[Question, tuple[Answer, int]]:
        """Each answer with its TTL."""
        from cachetools import TLRUCache

        return TLRUCache(CACHE_BYTES, lambda _, kept, now: now + kept[1], getsizeof=_bytes_taken)


def _bytes_taken(kept: tuple[Answer, int]) -> int:
    """Roughly, with the name and the cache's own bookkeeping."""
    return 900 + sum([60 + len(record) for record in kept[0].records])
