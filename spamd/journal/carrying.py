"""Moves the recent mail and hourly counts that stores of formats 1 and 2 held into the journal."""

import itertools
import time
from collections.abc import Iterator

import msgspec

from spamd.config.person import Person
from spamd.config.users import Users
from spamd.core import Kind, Reason
from spamd.journal.describing import disagrees, domain_of
from spamd.journal.journal import Journal
from spamd.journal.rows import Content, PendingRows, Row, as_json_text, day_of, storable, words_of
from spamd.senders.author import Author
from spamd.store.interface import Record, Store

_KINDS = ("deliveries", "disagreements", "recent", "activity")
_WRITER, _AT_ONCE = "carried over", 200


class _Ruling(msgspec.Struct, array_like=True):
    verdict: Kind
    score: float
    reason: Reason
    model_score: float
    clues: list[tuple[str, float]]
    remainder: float
    cause: str = ""


class _Entry(msgspec.Struct):
    """A message, with the verdict of its latest scan. Format 1 ended at `remainder`."""

    id: str
    time: float
    verdict: Kind
    score: float
    sender: str
    subject: str
    users: list[str]
    clues: list[tuple[str, float]]
    remainder: float
    seal: bytes = b""
    reason: Reason = "model"
    model_score: float | None = None
    cause: str = ""
    envelope_sender: str | None = None
    message_id: str = ""
    other: str = ""
    author: Author = Author()


_Delivery = tuple[str, float, str | None, list[tuple[str, str, Kind, int]]]
"""The key, time, sender and recipients. Each is an address, a user, a verdict and a ruling's place."""


def carry_over(store: Store, journal: Journal, users: Users, keeps_content: bool) -> None:
    """Safe to interrupt, and to run on several workers at once: a batch that is there is passed over."""
    # A write brings the store to today's format, after which an older spamd adds nothing to it.
    store.put("recent", [])
    if not any(map(store.count, _KINDS)):
        return
    found = [(it.time, it.key, kind) for kind in ("disagreements", "recent") for it in store.records(kind)]
    entries = {identity: kind for _, identity, kind in sorted(found)}
    batches = itertools.chain([_counts(store)], _mail(store, entries, users, keeps_content))
    for number, batch in enumerate(batches):
        journal.write(batch, _WRITER, number)
    for kind in _KINDS:
        store.put(kind, [], since=time.time() + 365 * 86_400)


def erase_uncarried(store: Store, person: Person) -> int:
    """For a store that no daemon has opened since the upgrade. It returns the number of messages."""
    theirs = set()
    for record in itertools.chain(store.records("recent"), store.records("disagreements")):
        entry = msgspec.msgpack.decode(record.summary, type=_Entry)
        if any(map(person.is_called, (*entry.users, entry.envelope_sender or "", entry.author.address))):
            theirs.add(entry.id)
    for record in store.records("deliveries"):
        recipients = msgspec.msgpack.decode(record.summary, type=_Delivery)[-1]
        if any(person.is_called(address) or person.is_called(user) for address, user, *_ in recipients):
            theirs.add(record.key.partition(":")[0])
    for kind in _KINDS if theirs else ():
        keys = [each.key for each in store.records(kind) if each.key.partition(":")[0] in theirs]
        store.put(kind, [Record(key, 0, b"") for key in keys])
    return len(theirs)


def _counts(store: Store) -> PendingRows:
    batch = PendingRows()
    for record in store.records("activity"):
        name, count, day = record.key.split(":")[1], int(record.summary), day_of(record.time)
        if name.startswith("corrected_"):
            batch.totals[day, "", "correction", name.removeprefix("corrected_")] += count
        elif name.startswith("compared_"):  # The comparison now counts rows.
            continue
        else:
            batch.totals[day, "", "verdict", name] += count
        batch.hours[int(record.time), name] += count
    return batch


def _mail(store: Store, entries: dict[str, str], users: Users, keeps_content: bool) -> Iterator[PendingRows]:
    """`entries` has the kind of record for each message, oldest first."""
    deliveries: dict[str, list[str]] = {}
    for each in store.records("deliveries"):
        deliveries.setdefault(each.key.partition(":")[0], []).append(each.key)
    identities = list(entries)
    for start in range(0, len(identities), _AT_ONCE):
        batch = PendingRows()
        for identity in identities[start : start + _AT_ONCE]:
            for record in filter(None, store.fetch(entries[identity], [identity])):
                entry = msgspec.msgpack.decode(record.summary, type=_Entry)
                found = store.fetch("deliveries", deliveries[identity]) if identity in deliveries else []
                batch.rows += _rows(entry, list(filter(None, found)), users, keeps_content)
                if keeps_content:
                    moment = batch.rows[-1].time
                    batch.messages[identity] = moment, entry.seal, entry.author.address, record.detail
        yield batch


def _rows(entry: _Entry, deliveries: list[Record], users: Users, keeps_content: bool) -> Iterator[Row]:
    copies = []
    for record in deliveries:
        _, moment, sender, recipients = msgspec.msgpack.decode(record.summary, type=_Delivery)
        rulings = msgspec.msgpack.decode(record.detail, type=list[_Ruling])
        copies += [(moment, sender, address, user, rulings[at]) for address, user, _, at in recipients]
    if not copies:
        model_score = entry.score if entry.model_score is None else entry.model_score
        facts = entry.verdict, entry.score, entry.reason, model_score, entry.clues, entry.remainder
        ruling = _Ruling(*facts, entry.cause)
        copies = [(entry.time, entry.envelope_sender, user, user, ruling) for user in entry.users or [""]]
    for moment, sender, address, user, ruling in copies:
        row = Row(
            time=moment,
            id=entry.id,
            message_id=storable(entry.message_id),
            sender=sender and storable(sender),
            author=storable(entry.author.address),
            recipient=storable(address),
            user=storable(users.resolve(user)),
            domain=domain_of(address, users),
            verdict=ruling.verdict,
            reason=ruling.reason,
            score=ruling.score,
            model_score=ruling.model_score,
            outcome="unknown",
            other=entry.other,
            is_shadow=bool(entry.other),
            author_json=as_json_text(entry.author),
        )
        row.disagrees = disagrees(row)
        if keeps_content:
            texts = storable(entry.subject), storable(entry.sender), ruling.cause
            content = Content(*texts, [], ruling.clues, ruling.remainder)
            row.content_json, row.words = as_json_text(content), words_of(row, content)
        yield row
