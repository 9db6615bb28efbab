"""The held lessons, as far as a process needs them to decide on a release."""

import heapq
import random
import threading
from collections import defaultdict
from contextlib import suppress

from spamd.core import Lesson
from spamd.store.interface import HistoryLost, Key, Position, Store

RECENT = 2_000
"""This many are kept whole, to find the users who agree on a wave."""
_DROPPED_SHARE = 0.05


class HeldLessons:
    """It reads the store when first asked, and follows the changes from then on."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._position: Position | None = None
        self._listed_at: Position | None = None
        self._due: list[Key] = []
        self._start_over()

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: Key) -> bool:
        with self._lock:
            self._catch_up()
            return key in self._keys

    def due(self, most: int) -> list[Key]:
        """The next ones to review. Each has a turn, and another only once the store has changed."""
        with self._lock:
            self._catch_up()
            if not self._due and self._position != self._listed_at:
                self._due, self._listed_at = random.sample(list(self._keys), len(self)), self._position
            due, self._due = self._due[:most], self._due[most:]
            return sorted(due)

    def of_others(self, user: str) -> list[Lesson]:
        """The recent ones of all other users."""
        with self._lock:
            self._catch_up()
            return [each for name, own in self._recent.items() if name != user for each in own.values()]

    def _start_over(self) -> None:
        self._keys: set[Key] = set()
        self._recent: defaultdict[str, dict[str, Lesson]] = defaultdict(dict)
        self._room = RECENT

    def _catch_up(self) -> None:
        # If this is cut short, the next call reads afresh.
        position, self._position = self._position, None
        now = self._store.census().position
        if position is not None:
            with suppress(HistoryLost):
                for change in self._store.changes(position, now):
                    self._set(change.key, change.added)
                self._position = now
                return
        self._start_over()
        for lesson in self._store.unshared():
            self._set((lesson.user, lesson.identity), lesson)
        self._position = now

    def _set(self, key: Key, lesson: Lesson | None) -> None:
        """Past the limit, the user with the most loses their oldest, so a flood pushes out only itself."""
        user, identity = key
        if key in self._keys:
            self._keys.remove(key)
            self._room += bool(self._recent[user].pop(identity, None))
        if lesson and lesson.is_held:
            self._keys.add(key)
            self._recent[user][identity] = lesson
            self._room -= 1
        if self._room < 0:
            most = max(self._recent.values(), key=len)
            dropped = 1 + int(len(most) * _DROPPED_SHARE)
            for each in heapq.nsmallest(dropped, most.values(), lambda each: each.time):
                del most[each.identity]
            self._room += dropped
