"""The lists in the store. Every method waits for it."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from spamd.config.schema import SenderSettings
from spamd.config.users import Users
from spamd.core import SITE
from spamd.errors import SettingsError, StoreUnavailable
from spamd.mail.domains import is_public_suffix, is_within, normal_domain
from spamd.senders.addresses import domain_of
from spamd.senders.entries import Action, ListEntry, Rule, entry_and_user, key_of_entry, read_entry
from spamd.store.interface import LISTS, RECORD_PAGE, Record, Store


class Listed(NamedTuple):
    entry: ListEntry
    warnings: tuple[str, ...]
    replaced: ListEntry | None


def rule_of(record: Record) -> Rule:
    return Rule(int(record.summary))


@dataclass(frozen=True, slots=True)
class Lists:
    store: Store
    settings: SenderSettings
    users: Users
    follow: Callable[[], None]
    """Makes this process's scans see a change at once."""

    def add(self, entry: str, action: Action, user: str = SITE, unauthenticated: bool = False) -> Listed:
        """It replaces what that user's lists held for the entry. A bad entry raises SettingsError."""
        [listed] = self.add_all([entry], action, user, unauthenticated)
        return listed

    def add_all(
        self, entries: Iterable[str], action: Action, user: str = SITE, unauthenticated: bool = False
    ) -> list[Listed]:
        """One bad entry keeps all of them out."""
        if action != "allow" and unauthenticated:
            raise SettingsError("only an allow can be for unauthenticated senders")
        rule = Rule.ALLOW_UNAUTHENTICATED if unauthenticated else Rule[action.upper()]
        owner, now = self._owner(user), time.time()
        names = iter(dict.fromkeys(map(read_entry, entries)))
        listed = []
        while page := list(itertools.islice(names, RECORD_PAGE)):
            records = [
                Record(key_of_entry(name, owner, action == "excuse"), now, b"%d" % rule) for name in page
            ]
            before = self.store.fetch(LISTS, [record.key for record in records])
            self._write(records)
            for record, old in zip(records, before, strict=True):
                new, replaced = _entry_of(record), _entry_of(old) if old else None
                listed.append(Listed(new, tuple(self._warnings(new, replaced)), replaced))
        return listed

    def remove(self, entry: str, user: str = SITE, action: Action | None = None) -> list[ListEntry]:
        """Take it off one of that user's lists, or off all of them. An excuse comes last in the answer."""
        name, owner = read_entry(entry, may_be_suffix=True), self._owner(user)
        found = self.store.fetch(LISTS, [key_of_entry(name, owner), key_of_entry(name, owner, True)])
        old = [record for record in found if record and action in (None, rule_of(record).action)]
        if old:
            self._write([Record(record.key, time.time(), b"") for record in old])
        return [_entry_of(record) for record in old]

    def entries(self, user: str | None = None) -> Iterator[ListEntry]:
        """Oldest first: one user's, the site's, or with None everyone's."""
        owner = None if user is None else self._owner(user)
        return (each for each in map(_entry_of, self.store.records(LISTS)) if owner in (None, each.user))

    def _owner(self, user: str) -> str:
        owner = self.users.resolve(user)
        if user and not owner:
            raise SettingsError("the user's name is blank; leave it out for the whole site")
        return owner

    def _write(self, records: Sequence[Record]) -> None:
        self.store.put(LISTS, records)
        with suppress(StoreUnavailable):
            self.follow()

    def _warnings(self, new: ListEntry, old: ListEntry | None) -> Iterator[str]:
        if old and old.action != new.action:
            yield f"{new.entry} was on the {old.action} list, and has been taken off it"
        if "@" not in new.entry and is_public_suffix(new.entry):
            yield f"this covers every domain that ends in .{new.entry}, whoever owns it"
        if new.action == "allow" and not new.unauthenticated and not self.settings.authserv_ids:
            yield (
                "this entry can never match, as no sender is authenticated without [senders] authserv_ids; "
                "set that, or allow unauthenticated mail from this sender too"
            )
        own = [normal_domain(each.lstrip("@.")) for each in self.settings.own_domains]
        if new.unauthenticated and any(is_within(domain_of(new.entry), each) for each in own):
            yield f"{new.entry} is the site's own, and mail that forges it will be ham"


def _entry_of(record: Record) -> ListEntry:
    (entry, user), rule = entry_and_user(record.key), rule_of(record)
    return ListEntry(entry, rule.action, user, rule == Rule.ALLOW_UNAUTHENTICATED, record.time)
