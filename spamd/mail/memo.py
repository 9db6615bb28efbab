"""A cache for parsers whose input a sender chooses."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_ENTRY_SIZE = 64
"""What an entry takes of the room beyond its key's own size, which bounds their number too."""
_FEWEST_ENTRIES = 8


def remembered(
    room: int, size_of: Callable[[Any], int] = len
) -> Callable[[Callable[[_Key], _Value]], Callable[[_Key], _Value]]:
    """Like lru_cache for one argument, but `room` is in characters, so long texts cannot fill the memory."""
    return lambda parse: _Memo(parse, room, size_of).__getitem__


class _Memo(dict[_Key, _Value], Generic[_Key, _Value]):
    """Once it is full, it starts afresh."""

    def __init__(self, parse: Callable[[_Key], _Value], room: int, size_of: Callable[[_Key], int]) -> None:
        self._parse, self._room, self._size_of = parse, room, size_of
        self._used = 0

    def __missing__(self, key: _Key) -> _Value:
        value, size = self._parse(key), self._size_of(key) + _ENTRY_SIZE
        if size * _FEWEST_ENTRIES <= self._room:
            if self._used + size > self._room:
                self.clear()
                self._used = 0
            self[key] = value
            self._used += size
        return value
