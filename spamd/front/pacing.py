"""Keeps large messages from holding up the rest."""

import asyncio
import time

_UNPACED_BYTES = 256 << 10
_BUSY_ROUND_SECONDS = 0.001
_REST_SECONDS = 0.01
_LONGEST_TURN_SECONDS = 0.005


class Pacer:
    """Makes large messages take turns, a chunk each, with a pause whenever the event loop is busy.

    So ordinary mail goes first, and its delay does not grow with the number of large messages.
    """

    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._turn_began: float | None = None
        """When this round of the event loop first came here."""

    async def wait(self, size: int) -> None:
        """Call between chunks, with the number of bytes that the message has had so far."""
        if size <= _UNPACED_BYTES:
            # A small message gives way only if it has proved costly.
            if self._turn_began is None:
                self._turn_began = time.perf_counter()
                asyncio.get_running_loop().call_soon(self._end_turn)
            elif time.perf_counter() - self._turn_began > _LONGEST_TURN_SECONDS:
                await asyncio.sleep(0)
            return
        async with self._queue:
            started = time.perf_counter()
            await asyncio.sleep(0)
            if time.perf_counter() - started > _BUSY_ROUND_SECONDS:
                await asyncio.sleep(_REST_SECONDS)

    def _end_turn(self) -> None:
        self._turn_began = None
