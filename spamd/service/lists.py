"""The lists of senders who are allowed, blocked or excused."""

from spamd.senders.entries import Action, ListEntry
from spamd.senders.lists import Listed
from spamd.service.operations import Operations, in_thread


class ListOperations(Operations):
    @in_thread
    def search(self, user: str | None, text: str, offset: int, limit: int) -> tuple[list[ListEntry], int]:
        return self._filter.lists.page(user, text, offset, limit)

    @in_thread
    def add(self, entry: str, action: Action, user: str, unauthenticated: bool) -> Listed:
        return self._filter.lists.add(entry, action, user, unauthenticated)

    @in_thread
    def remove(self, entry: str, user: str, action: Action | None = None) -> list[ListEntry]:
        return self._filter.lists.remove(entry, user, action)
