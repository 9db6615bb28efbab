"""Shares work with a second process, which has the lowest priority, so as to use only an idle core.

Nothing ever waits for it. What it has not finished when that is needed is done again here, so it may be
starved, be killed or fail to start, and the results are the same.
"""

import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import islice
from typing import IO, Any, TypeVar, cast

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_BEFORE_STARTING = 4
"""Starting Python costs more than it would save on so few."""
_HANDED_OVER, _AHEAD = 16, 40
"""The most tasks that the other process has at once, and that are taken before the first is yielded."""


def with_help(work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """Like `map`. `work` must be a module's function, and change nothing."""
    remaining = iter(tasks)
    yield from map(work, islice(remaining, _TASKS_BEFORE_STARTING))
    ahead: deque[tuple[Task, Future[Result]]] = deque()

    def first() -> Result:
        task, future = ahead.popleft()
        return future.result() if future.done() and not future.exception() else work(task)

    with closing(_Helper()) as helper:
        for task in remaining:
            if not (future := helper.offer(work, task)):
                future = Future()
                future.set_result(work(task))
            ahead.append((task, future))
            while ahead and (ahead[0][1].done() or len(ahead) > _AHEAD):
                yield first()
        while ahead:
            yield first()


class _Helper:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._is_usable = _cores() > 1
        self._writing, self._reading = (
            ThreadPoolExecutor(1, "to-helper"),
            ThreadPoolExecutor(1, "from-helper"),
        )
        self._unfinished: deque[Future[Any]] = deque()

    def offer(self, work: Callable[[Task], Result], task: Task) -> Future[Result] | None:
        """None if it has enough to do, or has failed."""
        while self._unfinished and self._unfinished[0].done():
            self._is_usable &= not self._unfinished.popleft().exception()
        if self._is_usable and not self._process:
            self._start()
        if not (self._is_usable and self._process) or len(self._unfinished) == _HANDED_OVER:
            return None
        self._writing.submit(_send, (work, task), cast(IO[bytes], self._process.stdin))
        self._unfinished.append(self._reading.submit(pickle.load, cast(IO[bytes], self._process.stdout)))
        return self._unfinished[-1]

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._writing.shutdown(cancel_futures=True)
            self._reading.shutdown(cancel_futures=True)
            with suppress(BrokenPipeError), self._process:
                pass

    def _start(self) -> None:
        # Without -P the current folder would come first. In its own group it gets no Ctrl-C.
        command = [sys.executable, "-P", "-m", __name__]
        # It must run this very copy of spamd, wherever this process found it.
        pipe, environment = subprocess.PIPE, os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, process_group=0
            )
        except OSError:
            self._is_usable = False


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _send(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()


if __name__ == "__main__":
    os.nice(19)
    with suppress(EOFError):
        while True:
            function, argument = pickle.load(sys.stdin.buffer)
            _send(function(argument), sys.stdout.buffer)
