"""The lists in the store. Every method waits for it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_network
from typing import NamedTuple

from spamd.config.owners import doubt_about
from spamd.config.schema import Settings
from spamd.config.users import Users
from spamd.core import SITE
from spamd.errors import SettingsError, StoreUnavailable
from spamd.mail.domains import is_public_suffix, is_within, normal_domain, organisation
from spamd.senders.addresses import domain_of
from spamd.senders.client import is_inside
from spamd.senders.entries import (
    ListEntry,
    ListName,
    Rule,
    as_stored,
    entries_for,
    entry_and_user,
    is_network,
    key_of_entry,
    read_entry,
)
from spamd.senders.providers import is_public_provider
from spamd.store.interface import LISTS, RECORD_PAGE, Record, Store

MOST_ENTRIES = 1_000_000
"""On all lists together. Each worker keeps a copy of them."""


class Listed(NamedTuple):
    entry: ListEntry
    warnings: tuple[str, ...]
    replaced: ListEntry | None


def rule_of(record: Record) -> Rule:
    return Rule(int(record.summary))


@dataclass(frozen=True, slots=True)
class Lists:
    store: Store
    settings: Settings
    users: Users
    follow: Callable[[], None]
    """Makes this process's scans see a change at once."""

    def add(self, entry: str, action: ListName, user: str = SITE, unauthenticated: bool = False) -> Listed:
        """It replaces what that user's lists held for the entry. A bad entry raises SettingsError."""
        return self.add_all([read_entry(entry)], action, user, unauthenticated)[0]

    def add_all(
        self, entries: Iterable[str], action: ListName, user: str = SITE, unauthenticated: bool = False
    ) -> list[Listed]:
        """For entries that `read_entry` has returned."""
        if action != "allow" and unauthenticated:
            raise SettingsError("only an allow can be for unauthenticated senders")
        rule = Rule.ALLOW_UNAUTHENTICATED if unauthenticated else Rule[action.upper()]
        names, now = self._names_of(user), time.time()
        wanted, is_excuse = list(dict.fromkeys(entries)), action == "excuse"
        records = [Record(key_of_entry(each, names[0], is_excuse), now, b"%d" % rule) for each in wanted]
        before = self._fetch([key_of_entry(each, name, is_excuse) for each in wanted for name in names])
        if (added := len(records) - len(before)) > 0 and self.store.count(LISTS) + added > MOST_ENTRIES:
            raise SettingsError(
                f"the lists hold at most {MOST_ENTRIES:,} entries, so nothing was added; unlist some first"
            )
        respelt = [record for record in before if entry_and_user(record.key)[1] != names[0]]
        self._write(records + _deletions(respelt))
        replaced = {each.entry: each for each in map(_entry_of, before)}
        doubt = doubt_about(names[0], self.settings, self.users) if user else ""
        listed = []
        for new in map(_entry_of, records):
            old = replaced.get(new.entry)
            listed.append(Listed(new, tuple(filter(None, (doubt, *self._warnings(new, old)))), old))
        return listed

    def remove(self, entry: str, user: str = SITE, action: ListName | None = None) -> list[ListEntry]:
        """Take it off one of that user's lists, or off all of them. An excuse comes last in the answer."""
        wanted, names = read_entry(entry, may_be_old=True), self._names_of(user)
        found = self._fetch([key_of_entry(wanted, name, each) for each in (False, True) for name in names])
        old = [record for record in found if action in (None, rule_of(record).action)]
        self._write(_deletions(old))
        return [_entry_of(record) for record in old]

    def entries(self, user: str | None = None) -> Iterator[ListEntry]:
        """Oldest first: one user's, one domain's, the site's, or with None everyone's."""
        everyones = map(_entry_of, self.store.records(LISTS))
        if user is None:
            return everyones
        owner, owner_of = self._names_of(user)[0], cache(self.users.owner)
        return (each for each in everyones if owner_of(each.user) == owner)

    def page(self, user: str | None, text: str, offset: int, limit: int) -> tuple[list[ListEntry], int]:
        """Some of the entries that hold the text, newest first, and how many there are in all."""
        return self.page_of(None if user is None else self._names_of(user), text, offset, limit)

    def holds(self, entry: str, action: ListName, user: str) -> bool:
        """Whether adding this entry would only replace one."""
        wanted, is_excuse = read_entry(entry), action == "excuse"
        return bool(self._fetch([key_of_entry(wanted, name, is_excuse) for name in self._names_of(user)]))

    def page_of(
        self, names: Sequence[str] | None, text: str, offset: int, limit: int
    ) -> tuple[list[ListEntry], int]:
        """The text may be typed like an entry. A whole address also finds the entries that cover it."""
        text = as_stored(text)
        if "." in text.partition("@")[2]:
            covering = set(entries_for(text))
            theirs = self.store.records(LISTS) if names is None else self._oldest_first(names)
            found = [each for each in map(_entry_of, theirs) if text in each.entry or each.entry in covering]
            return found[::-1][offset : offset + limit], len(found)
        records, total = self.store.newest_entries(names, text, offset, limit)
        return [_entry_of(record) for record in records], total

    def _oldest_first(self, names: Sequence[str]) -> list[Record]:
        return self.store.newest_entries(names, "", 0, MOST_ENTRIES)[0][::-1]

    def _names_of(self, user: str) -> list[str]:
        """The name under which entries are stored now, and those that version 1.1 may have used."""
        owner = self.users.owner(user)
        if user and not owner:
            raise SettingsError("the user's name is blank; leave it out for the whole site")
        return [owner] if owner.startswith("@") else [owner, *self.users.former_names(user)]

    def _fetch(self, keys: Sequence[str]) -> list[Record]:
        pages = (keys[start : start + RECORD_PAGE] for start in range(0, len(keys), RECORD_PAGE))
        return [record for page in pages for record in self.store.fetch(LISTS, page) if record]

    def _write(self, records: Sequence[Record]) -> None:
        if records:
            self.store.put(LISTS, records)
            with suppress(StoreUnavailable):
                self.follow()
        # Even with nothing to write: an earlier attempt may have failed only to reach the replicas.
        self.store.swap([])

    def _warnings(self, new: ListEntry, old: ListEntry | None) -> Iterator[str]:
        if old and old.action != new.action:
            yield f"{new.entry} was on the {old.action} list, and has been taken off it"
        if old and old.unauthenticated and new.action == "allow" and not new.unauthenticated:
            yield f"{new.entry} was allowed even unauthenticated, and now needs authentication"
        if is_network(new.entry):
            if is_inside(ip_network(new.entry).network_address):
                yield f"{new.entry} is inside the site, so it also covers what a gateway there passes on"
            return
        if "@" not in new.entry and is_public_suffix(new.entry):
            yield f"this covers every domain that ends in .{new.entry}, whoever owns it"
        if new.action == "block":
            return
        if new.entry == organisation(new.entry) and "@" not in new.entry and is_public_provider(new.entry):
            yield f"anyone can get an address at {new.entry}, spammers too; list single addresses instead"
        senders = self.settings.senders
        if not (new.unauthenticated or senders.verify or senders.authserv_ids):
            advice = ", or allow unauthenticated mail from this sender too" if new.action == "allow" else ""
            yield (
                "this entry can never match, as no sender is authenticated; "
                f"set [senders] verify or authserv_ids{advice}"
            )
        own = [normal_domain(each.lstrip("@.")) for each in senders.own_domains]
        if new.unauthenticated and any(is_within(domain_of(new.entry), each) for each in own):
            yield f"{new.entry} is the site's own, and mail that forges it will be ham"


def _deletions(records: Iterable[Record]) -> list[Record]:
    return [Record(record.key, time.time(), b"") for record in records]


def _entry_of(record: Record) -> ListEntry:
    (entry, user), rule = entry_and_user(record.key), rule_of(record)
    return ListEntry(entry, rule.action, user, rule == Rule.ALLOW_UNAUTHENTICATED, record.time)
