"""Background work that is done again and again, whatever goes wrong in one round."""

import asyncio
from collections.abc import Awaitable, Callable

from spamd.logs import log


async def every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await work()
        except Exception:
            log.exception("background work failed")
        await asyncio.sleep(seconds)
