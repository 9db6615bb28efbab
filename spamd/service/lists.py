"""The lists of senders who are allowed, blocked or excused."""

from spamd.access.scope import POSTMASTER, Scope
from spamd.senders.entries import Action, ListEntry
from spamd.senders.lists import Listed
from spamd.service.operations import Operations, in_thread

_OWNERS_AT_ONCE = 1_000


class ListOperations(Operations):
    @in_thread
    def search(
        self, user: str | None, text: str, offset: int, limit: int, scope: Scope = POSTMASTER
    ) -> tuple[list[ListEntry], int]:
        """Without a user, it searches all lists within the scope."""
        lists = self._filter.lists
        if user is not None or scope.role != "domain":
            return lists.page(scope.owner or None if user is None else user, text, offset, limit)
        owners = [owner for owner in lists.owners() if scope.covers(owner, self._filter.users)]
        starts = range(0, len(owners), _OWNERS_AT_ONCE)
        pages = [lists.page_of(owners[at : at + _OWNERS_AT_ONCE], text, 0, offset + limit) for at in starts]
        found = sorted(
            (each for page, _ in pages for each in page),
            key=lambda each: (each.time, each.entry, each.user),
            reverse=True,
        )
        return found[offset : offset + limit], sum(total for _, total in pages)

    @in_thread
    def add(self, entry: str, action: Action, user: str, unauthenticated: bool) -> Listed:
        return self._filter.lists.add(entry, action, user, unauthenticated)

    @in_thread
    def remove(self, entry: str, user: str, action: Action | None = None) -> list[ListEntry]:
        return self._filter.lists.remove(entry, user, action)
