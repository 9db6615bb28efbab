"""Whose mailboxes `import` found each message in. The lessons are the site's, but the mail is theirs."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from spamd.core import SITE
from spamd.store.interface import MAILBOXES, PAGE, Record, Store

T = TypeVar("T")

_decode = msgspec.msgpack.Decoder(set[str]).decode


def note_owners(store: Store, found: Iterable[tuple[str, set[str]]]) -> None:
    """Add to each identity's owners."""
    for page in _pages(found):
        known = store.fetch(MAILBOXES, [identity for identity, _ in page])
        records = [
            _record(identity, owners | (_decode(old.summary) if old else set()))
            for (identity, owners), old in zip(page, known, strict=True)
        ]
        store.put(MAILBOXES, records)


def drop_unused(store: Store, before: float) -> None:
    """Remove the records from before that time whose lessons are gone."""
    old = itertools.takewhile(lambda record: record.time < before, store.records(MAILBOXES))
    for page in _pages([record.key for record in old]):
        lessons = store.look([(SITE, identity) for identity in page]).lessons
        gone = [identity for identity, lesson in zip(page, lessons, strict=True) if not lesson]
        store.put(MAILBOXES, [_record(identity, set()) for identity in gone])


def owners_besides(store: Store, is_theirs: Callable[[str], bool]) -> dict[str, set[str]]:
    """For each message in someone's mailbox, the other mailboxes that had it too."""
    every = ((record.key, _decode(record.summary)) for record in store.records(MAILBOXES))
    return {
        identity: set(itertools.filterfalse(is_theirs, owners))
        for identity, owners in every
        if any(map(is_theirs, owners))
    }


def set_owners(store: Store, owners: dict[str, set[str]]) -> None:
    store.put(MAILBOXES, list(itertools.starmap(_record, owners.items())))


def _record(identity: str, owners: set[str]) -> Record:
    return Record(identity, time.time(), msgspec.msgpack.encode(sorted(owners)) if owners else b"")


def _pages(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while page := list(itertools.islice(remaining, 4 * PAGE)):
        yield page
