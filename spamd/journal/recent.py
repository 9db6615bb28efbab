"""The bounded record of recent mail, kept in the store so that every worker and node can use it.

Adding to it only queues an entry. If the store is slow or away, entries are dropped and mail goes on.

A message has one `Entry`, which its latest scan overwrites, and a `Delivery` for each set of recipients that
it came for. No write depends on a read, so workers that get the same message lose none of its recipients.
"""

import asyncio
import hashlib
import re
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from spamd.core import Arrival, Features, Kind, Reason
from spamd.errors import SpamdError
from spamd.mail.content import Mail
from spamd.scan.judging import Judged, Judgement
from spamd.senders.author import Author
from spamd.store import codec
from spamd.store.interface import Record, Store, new_mark

FLUSH_SECONDS = 0.25
DISAGREEMENTS = "disagreements"
"""The entries on which another filter differs. They outlast recent mail, since marks come days later."""
DISAGREEMENTS_KEPT, DISAGREEMENT_SECONDS = 5_000, 14 * 86_400
_CLUES = 4
_DESCRIBED_AT_ONCE = 16
"""Naming clues costs far less in a run of messages, whose code stays in the processor's cache."""
_QUEUED, _TEXT, _USERS, _HOURS, _COUNTERS = 2_000, 200, 20, 14 * 24, 200_000
_BRACKETED = re.compile(r"<([^<>]*)>")
_NOBODY = Author()


class Ruling(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One verdict, with all that explains it."""

    verdict: Kind
    score: float
    reason: Reason
    model_score: float
    clues: list[tuple[str, float]]
    remainder: float
    cause: str = ""
    """The reason in words, unless it is the model."""


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A message, with the verdict for all recipients of its latest scan. Format 1 ended at `remainder`."""

    id: str
    time: float
    verdict: Kind
    score: float
    sender: str
    subject: str
    users: list[str]
    """The first few. Its deliveries have them all."""
    clues: list[tuple[str, float]]
    remainder: float
    seal: bytes = b""
    reason: Reason = "model"
    model_score: float | None = None
    cause: str = ""
    envelope_sender: str | None = None
    message_id: str = ""
    other: str = ""
    """In shadow mode, what the other filter said."""
    author: Author = _NOBODY

    @property
    def ruling(self) -> Ruling:
        model_score = self.score if self.model_score is None else self.model_score
        return Ruling(
            self.verdict, self.score, self.reason, model_score, self.clues, self.remainder, self.cause
        )


class Recipient(msgspec.Struct, array_like=True, frozen=True, gc=False):
    address: str
    """As the envelope had it, with any +tag."""
    user: str
    verdict: Kind
    ruling: int
    """Its place among the delivery's rulings. Recipients who were judged alike share one."""


class Delivery(msgspec.Struct, array_like=True, frozen=True, gc=False):
    key: str
    """The message's identity, a colon and a digest of the recipients. So a retry replaces the first try."""
    time: float
    envelope_sender: str | None
    recipients: list[Recipient]

    @property
    def identity(self) -> str:
        return self.key.partition(":")[0]


class _Scanned(NamedTuple):
    time: float
    mail: Mail
    arrival: Arrival
    users: Sequence[str]
    judged: Sequence[Judgement]
    common: Judgement
    other: str
    author: Author


_encode = msgspec.msgpack.Encoder().encode
decode_entry = msgspec.msgpack.Decoder(Entry).decode
_decode_delivery = msgspec.msgpack.Decoder(Delivery).decode
_decode_rulings = msgspec.msgpack.Decoder(list[Ruling]).decode


def disagree(verdict: Kind, other: str) -> bool:
    """Whether just one of the two filters flagged the message."""
    return bool(other) and verdict != "unscored" and (verdict == "spam") != (other == "spam")


class Recent:
    def __init__(self, store: Store, capacity: int) -> None:
        self.capacity = capacity
        self._store = store
        self._fresh: list[_Scanned] = []
        self._queues = {kind: deque[Record](maxlen=_QUEUED) for kind in self._limits()}
        self._activity: Counter[tuple[int, str]] = Counter()
        """This worker's own counts, by hour and kind. It stores totals, so a repeated write adds nothing."""
        self._unwritten: set[tuple[int, str]] = set()
        self._worker = new_mark()
        self._stored_capacity: int | None = None
        self._flushing = asyncio.Lock()

    def add(self, judged: Judged, other: str) -> None:
        if self.capacity:
            case, users = judged.case, [each.user for each in judged.case.recipients]
            facts = case.mail, case.arrival, users, judged.by_recipient, judged.for_all, other, case.author
            self._fresh.append(_Scanned(time.time(), *facts))
            if len(self._fresh) == _DESCRIBED_AT_ONCE:
                asyncio.get_running_loop().call_soon(self._describe)

    def count(self, kind: str) -> None:
        counter = _this_hour(), kind
        self._activity[counter] += 1
        self._unwritten.add(counter)

    async def flush(self) -> None:
        async with self._flushing:
            self._describe()
            if not (self._queues["recent"] or self._unwritten) and self._stored_capacity == self.capacity:
                return
            queued = {kind: list(queue) for kind, queue in self._queues.items()}
            counts = [
                Record(f"{hour}:{kind}:{self._worker}", hour, b"%d" % self._activity[hour, kind])
                for hour, kind in self._unwritten
            ]
            now = _this_hour()
            self._activity = Counter({key: count for key, count in self._activity.items() if key[0] == now})
            for queue in self._queues.values():
                queue.clear()
            self._unwritten.clear()
            with suppress(SpamdError):
                await asyncio.to_thread(self._write, queued, counts, self._limits())

    async def latest(self) -> list[Entry]:
        """Newest first."""
        await self.flush()
        return await asyncio.to_thread(self.entries)

    async def answered(self, message_ids: Collection[str], user: str) -> list[Entry]:
        """The mail to this user that has one of these Message-IDs, newest first. It reads the whole record.

        A sender can copy another message's id, so the caller should also look at who sent each.
        """
        wanted = {_bare(each) for each in message_ids} - {""}

        def find() -> list[Entry]:
            found = [entry for entry in self.entries() if entry.message_id in wanted]
            ids = {entry.id for entry in found if user not in entry.users}
            for delivery in self.deliveries(ids) if ids else ():
                if any(each.user == user for each in delivery.recipients):
                    ids.discard(delivery.identity)
            return [entry for entry in found if not entry.users or entry.id not in ids]

        await self.flush()
        return await asyncio.to_thread(find) if wanted else []

    def entries(self) -> list[Entry]:
        """Newest first. Like the next two methods, it waits for the store and leaves out what is queued."""
        records = self._store.records("recent") if self.capacity else ()
        entries = {record.key: decode_entry(record.summary) for record in records}
        return sorted(entries.values(), key=lambda entry: -entry.time)[: self.capacity]

    def deliveries(self, identities: Collection[str]) -> Iterator[Delivery]:
        """Those of these messages, oldest first."""
        for record in self._store.records("deliveries"):
            if record.key.partition(":")[0] in identities:
                yield _decode_delivery(record.summary)

    def rulings(self, keys: Iterable[str]) -> dict[str, list[Ruling]]:
        """For each of these deliveries that is still kept."""
        records = self._store.fetch("deliveries", wanted) if (wanted := list(set(keys))) else []
        return {record.key: _decode_rulings(record.detail) for record in records if record}

    async def features(self, identity: str) -> tuple[Features | None, bytes, str]:
        """With the message's seal and its author's address."""
        if not self.capacity:
            return None, b"", ""
        await self.flush()
        if not (record := await asyncio.to_thread(self._fetch, identity)):
            # Another worker may have the message in its queue.
            await asyncio.sleep(2 * FLUSH_SECONDS)
            record = await asyncio.to_thread(self._fetch, identity)
        if record is None:
            return None, b"", ""
        entry = decode_entry(record.summary)
        return codec.decode_features(record.detail), entry.seal, entry.author.address

    async def activity(self) -> dict[int, dict[str, int]]:
        """For the start of each recent hour, the count of each verdict and correction."""
        hours: dict[int, dict[str, int]] = {}
        for record in await self._read("activity"):
            counts, kind = hours.setdefault(int(record.time), {}), record.key.split(":")[1]
            counts[kind] = counts.get(kind, 0) + int(record.summary)
        return hours

    async def _read(self, kind: str) -> list[Record]:
        await self.flush()
        return await asyncio.to_thread(
            lambda: [*{each.key: each for each in self._store.records(kind)}.values()]
        )

    def _fetch(self, identity: str) -> Record | None:
        return self._store.fetch("recent", [identity])[0] or self._store.fetch(DISAGREEMENTS, [identity])[0]

    def _limits(self) -> dict[str, int]:
        """How many records of each kind are kept."""
        return {
            "deliveries": self.capacity and max(2 * self.capacity, 2_000),
            "recent": self.capacity,
            DISAGREEMENTS: self.capacity and DISAGREEMENTS_KEPT,
        }

    def _describe(self) -> None:
        fresh, self._fresh = self._fresh, []
        for scanned in fresh:
            ruling = _ruling(scanned.common)
            entry = _entry(scanned, ruling)
            features = codec.encode_features(scanned.common.tokens.features)
            record = Record(entry.id, entry.time, _encode(entry), features)
            self._queues["recent"].append(record)
            if disagree(entry.verdict, entry.other):
                self._queues[DISAGREEMENTS].append(record)
            if scanned.arrival.recipients:
                self._queues["deliveries"].append(_delivery(scanned, entry, ruling))

    def _write(self, queued: dict[str, list[Record]], counts: list[Record], limits: dict[str, int]) -> None:
        for kind, most in limits.items():
            if queued[kind] or limits["recent"] != self._stored_capacity:
                since = time.time() - DISAGREEMENT_SECONDS if kind == DISAGREEMENTS else 0
                self._store.put(kind, queued[kind][-most:] if most else [], most, since)
        self._store.put("activity", counts, _COUNTERS, since=_this_hour() - 3_600 * _HOURS)
        self._stored_capacity = limits["recent"]


def _ruling(judgement: Judgement) -> Ruling:
    verdict, (clues, remainder) = judgement.verdict, judgement.clues(_CLUES)
    named = [(_short(clue.token), float(clue.weight)) for clue in clues]
    facts = verdict.score, verdict.reason, verdict.model_score
    return Ruling(verdict.kind, *facts, named, float(remainder), _short(verdict.cause))


def _entry(scanned: _Scanned, ruling: Ruling) -> Entry:
    mail, envelope_sender = scanned.mail, scanned.arrival.sender
    message_id = next((value for name, value in mail.fields if name == b"message-id"), b"")
    return Entry(
        id=mail.identity,
        time=scanned.time,
        verdict=ruling.verdict,
        score=ruling.score,
        sender=_short(mail.sender),
        subject=_short(mail.subject),
        users=[user for user in dict.fromkeys(scanned.users) if user][:_USERS],
        clues=ruling.clues,
        remainder=ruling.remainder,
        seal=mail.seal,
        reason=ruling.reason,
        model_score=None if ruling.model_score == ruling.score else ruling.model_score,
        cause=ruling.cause,
        envelope_sender=envelope_sender and _short(envelope_sender),
        message_id=_bare(message_id.decode(errors="replace")),
        other=scanned.other,
        author=scanned.author,
    )


def _delivery(scanned: _Scanned, entry: Entry, common: Ruling) -> Record:
    rulings, places = [common], {id(scanned.common): 0}
    recipients = []
    for address, user, judged in zip(scanned.arrival.recipients, scanned.users, scanned.judged, strict=True):
        if (place := places.setdefault(id(judged), len(rulings))) == len(rulings):
            rulings.append(_ruling(judged))
        recipients.append(Recipient(_short(address), user, judged.verdict.kind, place))
    digest = hashlib.blake2b(_encode([each.address for each in recipients]), digest_size=6).hexdigest()
    delivery = Delivery(f"{entry.id}:{digest}", entry.time, entry.envelope_sender, recipients)
    return Record(delivery.key, entry.time, _encode(delivery), _encode(rulings))


def _bare(message_id: str) -> str:
    bracketed = _BRACKETED.search(message_id)
    return _short((bracketed[1] if bracketed else message_id).strip())


def _this_hour() -> int:
    return int(time.time()) // 3_600 * 3_600


def _short(text: str) -> str:
    text = text[:_TEXT]
    return text if text.isascii() else text.encode(errors="replace").decode()
