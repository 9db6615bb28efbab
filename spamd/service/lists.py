"""The lists of senders who are allowed, blocked or excused."""

from spamd.access.scope import POSTMASTER, Scope
from spamd.errors import SettingsError
from spamd.senders.entries import ListEntry, ListName
from spamd.senders.lists import Listed
from spamd.service.operations import Operations, in_thread

USERS_QUOTA, DOMAINS_QUOTA = 1_000, 50_000
"""With so many entries, a user or a domain's administrator can add no more. A domain's include its users'."""
_OWNERS_AT_ONCE = 1_000


class ListsFull(SettingsError):
    pass


class ListOperations(Operations):
    @in_thread
    def search(
        self, user: str | None, text: str, offset: int, limit: int, scope: Scope = POSTMASTER
    ) -> tuple[list[ListEntry], int]:
        """Without a user, it searches all lists within the scope."""
        lists = self._filter.lists
        if user is not None or scope.role != "domain":
            return lists.page(scope.owner or None if user is None else user, text, offset, limit)
        owners = list(self._entry_counts(scope))
        starts = range(0, len(owners), _OWNERS_AT_ONCE)
        pages = [lists.page_of(owners[at : at + _OWNERS_AT_ONCE], text, 0, offset + limit) for at in starts]
        found = sorted(
            (each for page, _ in pages for each in page),
            key=lambda each: (each.time, each.entry, each.user),
            reverse=True,
        )
        return found[offset : offset + limit], sum(total for _, total in pages)

    @in_thread
    def add(self, entry: str, action: ListName, user: str, unauthenticated: bool, scope: Scope) -> Listed:
        lists = self._filter.lists
        if scope.role != "site" and not lists.holds(entry, action, user):
            self._require_room(scope)
        return lists.add(entry, action, user, unauthenticated)

    @in_thread
    def remove(self, entry: str, user: str, action: ListName | None = None) -> list[ListEntry]:
        return self._filter.lists.remove(entry, user, action)

    def _require_room(self, scope: Scope) -> None:
        """So that nobody can use up the room that the whole site shares."""
        if scope.role == "domain":
            count, quota = sum(self._entry_counts(scope).values()), DOMAINS_QUOTA
        else:
            count, quota = self._filter.lists.page(scope.owner, "", 0, 0)[1], USERS_QUOTA
        if count >= quota:
            raise ListsFull(
                f"{scope.owner} may list {quota:,} entries, so nothing was added; unlist some first"
            )

    def _entry_counts(self, scope: Scope) -> dict[str, int]:
        counts = self._filter.store.entry_counts()
        return {owner: count for owner, count in counts.items() if scope.covers(owner, self._filter.users)}
