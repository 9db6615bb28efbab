"""What all groups of operations share: an operation is written as a blocking method, and is awaited."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

from spamd.filter import Filter

T = TypeVar("T")
P = ParamSpec("P")
Group = TypeVar("Group", bound="Operations")


class Operations:
    """The operations on one subject. Any of them may raise StoreUnavailable."""

    def __init__(self, filter: Filter, threads: ThreadPoolExecutor) -> None:
        self._filter, self._threads = filter, threads


def in_thread(
    method: Callable[Concatenate[Group, P], T],
) -> Callable[Concatenate[Group, P], Coroutine[Any, Any, T]]:
    """Calls that queued behind one that found the store away fail at once, not a timeout apart."""

    @functools.wraps(method)
    async def operation(group: Group, /, *args: P.args, **kwargs: P.kwargs) -> T:
        def work() -> T:
            group._filter.require_store()
            return method(group, *args, **kwargs)

        group._filter.require_store()
        return await asyncio.get_running_loop().run_in_executor(group._threads, work)

    return operation
