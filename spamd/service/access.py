"""Tokens and sign-outs. The store is asked each time, so that a revocation holds everywhere at once.

While it is away, this worker's copies say who may scan and who has signed out.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from spamd.access.scope import Scope
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.service.repeating import every

T = TypeVar("T")

_SCANNER_SECONDS = 0.1
"""A token for scanning is looked up only so often, as asking the store costs half as much as a scan."""


class AccessOperations:
    def __init__(self, filter: Filter) -> None:
        self._filter = filter
        self._unsaved: dict[str, float] = {}
        """The sessions whose sign-out the store has not taken yet, and when each expires."""
        self._may_scan_until: dict[str, float] = {}

    async def scope_of(self, key: str) -> Scope | None:
        if (now := time.monotonic()) < self._may_scan_until.get(key, 0):
            return Scope("scan")
        try:
            token = await self._ask(self._filter.tokens.find, key)
        except StoreUnavailable:
            if self._filter.scanners.get_all([key])[0] > time.time():
                return Scope("scan")
            raise
        if token and token.role == "scan":
            self._may_scan_until[key] = now + _SCANNER_SECONDS
        return token.scope if token else None

    async def has_signed_out(self, session: str) -> bool:
        if session in self._unsaved:
            return True
        try:
            return await self._ask(self._filter.tokens.has_signed_out, session)
        except StoreUnavailable:
            return bool(self._filter.signed_out.get_all([session])[0])

    async def sign_out(self, session: str, expires: float) -> None:
        self._unsaved[session] = expires
        await self._save()

    async def run(self) -> None:
        """Until cancelled, store the sign-outs that met an outage."""
        await every(1, self._save)

    async def _save(self) -> None:
        with suppress(StoreUnavailable):
            for session, expires in list(self._unsaved.items()):
                await self._ask(self._filter.tokens.sign_out, session, expires)
                self._unsaved.pop(session, None)

    async def _ask(self, work: Callable[..., T], *arguments: object) -> T:
        """Not in the threads of other operations, where a scan would wait behind an undo."""
        self._filter.require_store()
        return await asyncio.to_thread(work, *arguments)
