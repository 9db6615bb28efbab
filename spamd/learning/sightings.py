"""The site's own mail as the checks saw it, from which their weights follow.

Each scan leaves a sighting in the store. The counts are a function of the newest sightings and of the marks
in the history, so all workers come to the same weights, and a mark that is undone stops counting.
"""

import ipaddress
import math
import struct
import threading
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice

import msgspec

from spamd.checks.check import Case
from spamd.core import SITE, Label, Sign
from spamd.learning.history import History
from spamd.learning.planning import TRAPS
from spamd.mail.domains import organisation
from spamd.scan.weights import SignCounts
from spamd.senders.addresses import domain_of
from spamd.store.interface import RECORD_PAGE, SIGHTINGS, Record

SIGHTINGS_KEPT, SIGHTING_SECONDS = 10_000, 180 * 86_400
FINDINGS_COUNTED = 250
"""A sign's counts reach back only to its 250th last finding, so a busy one soon forgets."""
PER_CLIENT, PER_DOMAIN, MARKS_PER_USER = 5, 20, 10
"""No more messages or marks count from one source, so that none can set a weight alone."""
_OVERLAP_SECONDS = 4
"""Records are read again this far back, since they reach the store late and nodes' clocks differ."""
_RECOUNTED_A_SECOND = 500
"""New mail moves the counts slowly, so 10,000 sightings are recounted every 20 s. Marks count at once."""
_RELOAD_SECONDS = 900
"""So often everything is read again, which finds what came later still, or by a restore."""

Votes = Mapping[str, Label | None]
"""By user. None stands for a mark that was taken back."""


class Sighting(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Stores hold these fields in this order. All names are hashed."""

    looked_for: bytes
    """Four bytes for each sign."""
    found: tuple[int, ...]
    by_model: Label | None
    """The shared model's verdict without the checks, if it was firm."""
    client: int
    domain: int
    """Like `client`, it is 0 if it is not known."""

    @classmethod
    def of(cls, case: Case, by_model: Label | None) -> "Sighting":
        found = {finding.sign for finding in case.findings if finding.sign}
        client = domain = 0
        if case.client:
            address = case.client.address
            client = zlib.crc32(address.packed[: 8 if isinstance(address, ipaddress.IPv6Address) else 4])
        # A forger must not use up a real domain's share, unless nothing else tells senders apart.
        if case.standing == "passed" or not case.client:
            domain = zlib.crc32(f"@{organisation(domain_of(case.sender.address))}".encode(errors="replace"))
        looked_for = _packed(frozenset(case.looked_for | found))
        return cls(looked_for, tuple(map(key_of_sign, found)), by_model, client, domain)


@lru_cache(maxsize=64)
def _packed(signs: frozenset[Sign]) -> bytes:
    return struct.pack(f"<{len(signs)}I", *sorted(map(key_of_sign, signs)))


@lru_cache(maxsize=1024)
def key_of_sign(sign: Sign) -> int:
    return zlib.crc32(f"{sign.family} {sign.name}".encode())


def count_signs(
    newest_first: Iterable[tuple[Sighting, Votes | None]], trusted: Collection[str] = ()
) -> dict[int, SignCounts]:
    # Most messages were checked for the same signs, so they are counted by that set.
    checked: defaultdict[bytes, list[int]] = defaultdict(lambda: [0, 0])
    found: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
    complete: dict[int, SignCounts] = {}
    for sighting, label in _with_classes(newest_first, trusted):
        checked[sighting.looked_for][label] += 1
        for key in sighting.found:
            found[key][label] += 1
            if sum(found[key]) == FINDINGS_COUNTED:
                complete[key] = SignCounts(*_by_sign(checked)[key], *found[key])
    return {key: SignCounts(*totals, *found[key]) for key, totals in _by_sign(checked).items()} | complete


def _by_sign(checked: Mapping[bytes, list[int]]) -> dict[int, list[int]]:
    totals: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
    for looked_for, (ham, spam) in checked.items():
        for (key,) in struct.iter_unpack("<I", looked_for):
            totals[key][Label.HAM] += ham
            totals[key][Label.SPAM] += spam
    return totals


def _with_classes(
    sightings: Iterable[tuple[Sighting, Votes | None]], trusted: Collection[str]
) -> Iterator[tuple[Sighting, Label]]:
    """Those that count."""
    clients: defaultdict[int, int] = defaultdict(int)
    domains: defaultdict[int, int] = defaultdict(int)
    markers: Counter[str] = Counter()
    for sighting, marks in sightings:
        if clients[sighting.client] >= PER_CLIENT or domains[sighting.domain] >= PER_DOMAIN:
            continue
        label = _class_by_marks(marks, markers, trusted) if marks else None
        if label is not None or (label := sighting.by_model) is not None:
            clients[sighting.client] += bool(sighting.client)
            domains[sighting.domain] += bool(sighting.domain)
            yield sighting, label


def _class_by_marks(marks: Votes, markers: Counter[str], trusted: Collection[str]) -> Label | None:
    """The site's mark, or else that of most users. `markers` counts the marks of each."""
    if marks.get(SITE) is not None:
        return marks[SITE]
    votes = [0, 0]
    for user, label in marks.items():
        if label is not None and (user in trusted or markers[user] < MARKS_PER_USER):
            markers[user] += 1
            votes[label] += 1
    return None if votes[0] == votes[1] else Label(votes[Label.SPAM] > votes[Label.HAM])


class Sightings:
    """One process's copy. `catch_up` runs in a thread while scans read the counts."""

    def __init__(self, loads_on_demand: bool) -> None:
        """A command reads the store only if it needs a weight. A daemon's scans never do."""
        self._loads_on_demand = loads_on_demand
        self._sightings: dict[str, Sighting] = {}
        """By identity, oldest first."""
        self._marks: dict[str, dict[str, Label | None]] = {}
        self._counts: dict[int, SignCounts] = {}
        self._lock = threading.Lock()

    def adopt(self, history: History, trusted: Collection[str], voter: Callable[[str], str]) -> None:
        self._history, self._trusted, self._voter = history, trusted, voter
        self._read_at = self._loaded_at = -math.inf
        self._recount_at = math.inf

    def counts_of(self, sign: Sign) -> SignCounts:
        if self._loads_on_demand and self._read_at == -math.inf:
            self.catch_up()
        return self._counts.get(key_of_sign(sign), SignCounts())

    def store(self, sightings: Mapping[str, Sighting]) -> None:
        """By identity, so a message that comes again takes its own place."""
        now, encode = time.time(), msgspec.msgpack.encode
        records = [
            Record(key, now + n / 1e6, encode(each)) for n, (key, each) in enumerate(sightings.items())
        ]
        for start in range(0, len(records), RECORD_PAGE):
            page = records[start : start + RECORD_PAGE]
            self._history.store.put(SIGHTINGS, page, SIGHTINGS_KEPT, now - SIGHTING_SECONDS)

    def catch_up(self) -> None:
        with self._lock:
            started = time.time()
            is_reload = not 0 <= started - self._loaded_at < _RELOAD_SECONDS
            since = -math.inf if is_reload else self._read_at - _OVERLAP_SECONDS
            records = list(self._history.store.records(SIGHTINGS, since))
            if is_reload:
                self._sightings, self._marks = {}, {}
                since = records[0].time - _OVERLAP_SECONDS if records else started
            if self._take(records):
                rest = len(self._sightings) // _RECOUNTED_A_SECOND
                self._recount_at = min(self._recount_at, started + rest)
            if (self._sightings and self._take_marks(since)) or is_reload or started >= self._recount_at:
                pairs = [(each, self._votes_on(key)) for key, each in reversed(self._sightings.items())]
                self._counts, self._recount_at = count_signs(pairs, self._trusted), math.inf
            self._read_at, self._loaded_at = started, started if is_reload else self._loaded_at

    def _votes_on(self, identity: str) -> Votes | None:
        marks = self._marks.get(identity)
        return marks and {self._voter(user): label for user, label in marks.items() if label is not None}

    def _take(self, records: list[Record]) -> bool:
        decode, has_changed = msgspec.msgpack.Decoder(Sighting).decode, False
        for record in records:
            old, new = self._sightings.pop(record.key, None), decode(record.summary)
            self._sightings[record.key] = new
            has_changed |= old != new
        for identity in list(islice(self._sightings, max(0, len(self._sightings) - SIGHTINGS_KEPT))):
            del self._sightings[identity]
            self._marks.pop(identity, None)
        return has_changed

    def _take_marks(self, since: float) -> bool:
        has_changed = False
        for event in self._history.events(since):
            # Anyone can send mail to a trap, so its lessons are nobody's word.
            if event.identity in self._sightings and event.source != "expiry" and event.user != TRAPS:
                marks = self._marks.setdefault(event.identity, {})
                has_changed |= marks.get(event.user) != event.label
                marks[event.user] = event.label
        return has_changed
