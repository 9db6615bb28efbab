"""Waiting for a socket with a time limit. `asyncio.timeout` would start and stop a timer for every wait."""

import asyncio


class Waiter:
    """Lets one task sleep until it is woken. Its timer is replaced only if it would fire too late."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._sleep: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._due = self._timer_due = 0.0

    def until(self, due: float) -> asyncio.Future[None]:
        """Await the result. It raises TimeoutError if nothing wakes it by `due`, on the loop's clock."""
        self._due = due
        if not self._timer or due < self._timer_due:
            self._start_timer()
        self._sleep = self._loop.create_future()
        return self._sleep

    def wake(self) -> None:
        if self._sleep and not self._sleep.done():
            self._sleep.set_result(None)

    def close(self) -> None:
        self.wake()
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _start_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_due = self._loop.call_at(self._due, self._check), self._due

    def _check(self) -> None:
        self._timer = None
        if not self._sleep or self._sleep.done():
            return
        if self._due > self._timer_due:  # The timer was started for an earlier wait.
            self._start_timer()
        else:
            self._sleep.set_exception(TimeoutError())
