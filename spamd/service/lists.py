"""The lists of senders who are allowed, blocked or excused."""

from collections import deque

from spamd.senders.entries import Action, ListEntry
from spamd.senders.lists import Listed
from spamd.service.operations import Operations, in_thread


class ListOperations(Operations):
    @in_thread
    def search(self, user: str | None, text: str, offset: int, limit: int) -> tuple[list[ListEntry], int]:
        """One page of the entries that hold the text, newest first, and how many there are in all."""
        total, newest = 0, deque[ListEntry](maxlen=offset + limit)
        for each in self._filter.lists.entries(user):
            if text in each.entry:
                total += 1
                newest.append(each)
        return list(reversed(newest))[offset:], total

    @in_thread
    def add(self, entry: str, action: Action, user: str, unauthenticated: bool) -> Listed:
        return self._filter.lists.add(entry, action, user, unauthenticated)

    @in_thread
    def remove(self, entry: str, user: str, action: Action | None = None) -> list[ListEntry]:
        return self._filter.lists.remove(entry, user, action)
