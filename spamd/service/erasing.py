"""Removes one person from the store. Nothing is kept for an undo, and after a failure it can be run again."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from spamd.config.imap import ImapAccount
from spamd.config.person import Person
from spamd.core import SITE, Lesson
from spamd.filter import Filter
from spamd.journal.carrying import erase_uncarried
from spamd.learning.giveaways import TRAITS
from spamd.learning.history import withdrawal_of
from spamd.learning.owners import owners_besides, set_owners
from spamd.senders.entries import entry_and_user
from spamd.senders.sent import holder_of
from spamd.service.watches import ACCOUNT_KINDS
from spamd.store.interface import (
    ACCOUNTS,
    CHOICES,
    DIGESTS,
    HISTORY,
    IMAP_RECEIPTS,
    LINKS_ASKED,
    LISTS,
    SENT,
    WITHDRAWN,
    Key,
    Record,
)


class Erasure:
    def __init__(self, filter: Filter, person: Person, watched: Iterable[ImapAccount]) -> None:
        self._filter, self._store, self._person = filter, filter.store, person
        self._imap_keys = {each.key for each in watched if person.owns(each.settings.user or each.url.user)}
        self._other_owners = owners_besides(self._store, person.owns)
        self._imported = {identity for identity, others in self._other_owners.items() if not others}
        """The messages that were in this person's mailbox alone."""
        self._taught: set[str] = set()

    def run(self) -> Iterator[tuple[str, int]]:
        """Each kind of data, with how much of it was removed. Another kind takes one more line here."""
        person, delete = self._person, self._delete
        holders = set(map(holder_of, person.logins))
        yield "lessons", self._own_lessons()
        yield "lessons imported from their mailbox", self._forget((SITE, each) for each in self._imported)
        yield "changes in the history", self._history()
        yield "list entries", delete(LISTS, lambda it: person.is_called(entry_and_user(it.key)[1]))
        yield "facts about outgoing mail", delete(SENT, lambda it: it.summary in holders)
        yield "counts of outgoing mail", delete(ACCOUNTS, lambda it: person.owns(it.key))
        yield "records of IMAP progress", self._imap_progress()
        yield "summaries of imports", delete(TRAITS, lambda it: person.is_called(it.key.partition(" ")[2]))
        yield "tokens, links and sessions", self._filter.tokens.revoke_all(person.name)
        yield "choices on their page", delete(CHOICES, lambda it: person.is_called(it.key))
        yield "records of digests", delete(DIGESTS, lambda it: person.is_called(it.key))
        yield "counts of links", delete(LINKS_ASKED, lambda it: person.is_called(it.key.removeprefix("for ")))
        yield "recent messages from before the upgrade", erase_uncarried(self._store, person)
        # Last, because a second run needs these records to find the imported lessons.
        set_owners(self._store, self._other_owners)
        self._store.wipe()

    def remarks(self) -> Iterator[str]:
        """What stays in the store although it may have to do with them."""
        person, store = self._person, self._store
        if shared := len(self._other_owners) - len(self._imported):
            yield f"imported lessons on mail that another user's mailbox had too ({shared:,})"
        yield "the site's lessons that name no mailbox: from learn, the console or an import before 1.2"
        if unnamed := sum(record.summary == b"1" for record in store.records(SENT)):
            yield f"hashes of outgoing mail from version 1.1, which name no user and expire ({unnamed:,})"
        entries = list(self._filter.lists.entries())
        if naming := sum("@" in each.entry and person.is_called(each.entry) for each in entries):
            yield f'entries for their address on other lists ({naming:,}); see "spamd lists"'
        for name in sorted(filter(person.is_namesake, store.users() | {each.user for each in entries})):
            yield f'the user "{name}"; if that is the same person, erase that name too'

    def _own_lessons(self) -> int:
        names = filter(self._person.is_called, self._store.users())
        return self._forget(
            [(name, each.identity) for name in names for each in self._store.lessons_of(name)]
        )

    def _forget(self, keys: Iterable[Key]) -> int:
        count, remaining = 0, iter(keys)
        while page := list(itertools.islice(remaining, self._store.batch_size)):
            # A lesson that a daemon releases meanwhile is read again.
            while lessons := list[Lesson](filter(None, self._store.look(page).lessons)):
                self._taught.update(each.identity for each in lessons)
                self._store.put(WITHDRAWN, [withdrawal_of(each)._replace(summary=b"") for each in lessons])
                count += sum(map(bool, self._store.swap([(each, None) for each in lessons])))
        return count

    def _history(self) -> int:
        events = [
            each
            for each in self._filter.history.events()
            if self._person.is_called(each.user) or (each.user == SITE and each.identity in self._imported)
        ]
        self._taught.update(each.identity for each in events)
        return self._store.delete(HISTORY, [each.id for each in events])

    def _imap_progress(self) -> int:
        def is_theirs(record: Record) -> bool:
            return record.key in self._imap_keys or self._person.owns(record.key.rpartition("@")[0])

        receipts = self._delete(IMAP_RECEIPTS, lambda record: record.summary.decode() in self._taught)
        return receipts + sum(self._delete(kind, is_theirs) for kind in ACCOUNT_KINDS)

    def _delete(self, kind: str, is_theirs: Callable[[Record], bool]) -> int:
        return self._store.delete(kind, {each.key for each in self._store.records(kind) if is_theirs(each)})
