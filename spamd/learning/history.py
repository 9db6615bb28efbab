"""The record of changes to the ledger, and taking them back.

Each change is stored in the same step as its swap, with the lesson that it replaced. An undo is one more
change, which names the one that it takes back. So an interrupted undo can simply be run again.
"""

import hashlib
import math
import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import msgspec

from spamd.config.schema import HistorySettings
from spamd.core import SITE, Label, Lesson, Origin
from spamd.learning.quotas import excess_by_holder
from spamd.store import codec
from spamd.store.interface import HISTORY, WITHDRAWN, Key, Record, Store, Swap, key_of

T = TypeVar("T")
UndoResult = Literal["undone", "changed since", "too old"]
APPROVE, RELEASE = "approve", "release"
"""The sources of a change that lets a held lesson count for everyone: the postmaster, or others' lessons."""


class Event(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """One change to the ledger. Stores hold these fields in this order, so new ones go last."""

    id: str
    time: float
    user: str
    identity: str
    source: str
    batch: str
    old_label: Label | None
    label: Label | None
    """None if the lesson was forgotten."""
    made: bytes
    """A digest of the lesson that the change left in the ledger."""
    corrects: bool = False
    """Whether the filter's verdict was the opposite of the label."""
    undoes: str = ""
    is_by_age: bool = False
    """Whether a lesson expired for its age, and not to make room."""
    actor: str = ""

    @property
    def is_release(self) -> bool:
        return self.source in (APPROVE, RELEASE)

    @property
    def key(self) -> Key:
        return self.user, self.identity


@dataclass(frozen=True, slots=True)
class Selection:
    """Changes or lessons that match all that is given."""

    user: str | None = None
    since: float = -math.inf
    until: float = math.inf
    batch: str | None = None
    event: str | None = None
    """The id of one change."""
    owners_of: Callable[[str], Collection[str]] = field(default=lambda name: (), compare=False)
    """`Users.owners`. With it, `user` covers their other spellings, and may be a whole @domain."""
    undos_of: str | None = None
    """Only this actor's undos are taken back, so that nobody puts back what the postmaster took out."""

    def covers(self, name: str) -> bool:
        return self.user in (None, name) or (self.user != SITE and self.user in self.owners_of(name))

    def holds(self, each: Event | Lesson) -> bool:
        return (
            self.covers(each.user)
            and self.since <= each.time <= self.until
            and self.batch in (None, each.batch)
            and (self.event is None or (isinstance(each, Event) and each.id == self.event))
        )

    def takes_back(self, event: Event) -> bool:
        """An undo is undone only by name, and expiry is nobody's teaching."""
        if event.undoes and not ((self.batch or self.event) and self.undos_of in (None, event.actor)):
            return False
        return self.holds(event) and not (event.source == "expiry" and self.user is not None)


def new_batch() -> str:
    return time.strftime("%Y%m%d-%H%M%S-", time.gmtime()) + secrets.token_hex(2)


def record_of(
    swap: Swap, origin: Origin, corrects: bool = False, undoes: str = "", is_by_age: bool = False
) -> Record:
    old, new = swap
    when = new.time if new and not undoes and origin.source not in (APPROVE, RELEASE) else time_after(old)
    name = f"{time.time_ns():016x}{secrets.token_hex(4)}"
    labels = old.label if old else None, new.label if new else None
    event = Event(
        name,
        when,
        *key_of(swap),
        origin.source,
        origin.batch,
        *labels,
        _digest(new),
        corrects,
        undoes,
        is_by_age,
        origin.actor,
    )
    return Record(name, when, msgspec.msgpack.encode(event), codec.encode_lesson(old) if old else b"")


def withdrawal_of(held: Lesson) -> Record:
    """The note that a lesson's approval was undone, so that nothing but another approval releases it."""
    return Record(_digest(held).hex(), time.time(), b"withdrawn")


def time_after(old: Lesson | None) -> float:
    """Now, or later if need be: a lesson is never older than the one that it replaces."""
    return max(time.time(), old.time + 1e-6 if old else 0)


def _digest(lesson: Lesson | None) -> bytes:
    return hashlib.sha256(codec.encode_lesson(lesson)).digest()[:8] if lesson else b""


@dataclass(frozen=True, slots=True)
class History:
    store: Store
    settings: HistorySettings

    def events(self, since: float = -math.inf) -> Iterator[Event]:
        """In the order in which the store took them, undone ones and undos included."""
        decode, latest = msgspec.msgpack.Decoder(Event).decode, (-math.inf, "")
        for record in self.store.records(HISTORY, since):
            if (record.time, record.key) > latest:
                latest = record.time, record.key
                if (event := decode(record.summary)).time >= since:
                    yield event

    def lessons(self, selection: Selection) -> Iterator[Lesson]:
        """The lessons that stand, in no order."""
        store = self.store
        if not selection.user:
            return filter(selection.holds, store.ledger_at(store.census().position))
        names = filter(selection.covers, store.users())
        return (each for name in names for each in store.lessons_of(name) if selection.holds(each))

    def actors(self, since: float) -> dict[Key, str]:
        """Who last taught each lesson, as far back as the history goes."""
        return {each.key: each.actor for each in self.events(since) if not (each.is_release or each.undoes)}

    def held(self, selection: Selection) -> list[Lesson]:
        """The held lessons, oldest first."""
        found = {(e.user, e.identity): e for e in self.store.unshared() if e.is_held and selection.holds(e)}
        return sorted(found.values(), key=lambda each: each.time)

    def plan_undo(self, selection: Selection) -> list[tuple[Event, UndoResult]]:
        """What `undo` would do with each selected change that is not undone yet, newest first."""
        events: list[Event] = []
        keys: set[Key] = set()
        # An event's id starts with its time, so finding one reads little of the history.
        since = int(selection.event[:16], 16) / 1e9 - 3_600 if selection.event else selection.since
        is_of_a_batch = selection.batch and selection == Selection(batch=selection.batch)
        pushed_out = _pushed_out_by(selection.batch, self.events()) if is_of_a_batch else set()

        def takes_back(event: Event) -> bool:
            return event.id in pushed_out or selection.takes_back(event)

        for event in self.events(since):
            if takes_back(event):
                keys.add(event.key)
            if event.key in keys:
                events.append(event)
        held: dict[Key, bytes | None] = {}
        for page in _pages(list(keys), self.store.batch_size):
            held.update(zip(page, map(_digest, self.store.look(page).lessons), strict=True))
        plan: list[tuple[Event, UndoResult]] = []
        undone, blocked = set[str](), set[Key]()
        releases: dict[Key, list[Event]] = {}
        for event in reversed(events):
            if event.id in undone:
                continue
            # A release is taken back with the lesson that it released.
            steps = [*releases.get(event.key, ()), event]
            if not takes_back(event):
                if event.is_release:
                    releases[event.key] = steps
                else:
                    undone.add(event.undoes) if event.undoes else blocked.add(event.key)
            elif event.key in blocked or (event.key in held and held.pop(event.key) != steps[0].made):
                blocked.add(event.key)
                plan.append((event, "changed since"))
            else:
                plan += [(step, "undone") for step in steps]
                releases.pop(event.key, None)
        return plan

    def undo(
        self, plan: Sequence[tuple[Event, UndoResult]], batch: str, actor: str = ""
    ) -> Iterator[tuple[Event, UndoResult]]:
        """Carry out a plan, and yield what became of each change."""
        yield from ((event, fate) for event, fate in plan if fate != "undone")
        due = _removals_first([event for event, fate in plan if fate == "undone"])
        for events in _pages(due, self.store.batch_size):
            keys = [event.key for event in events]
            held = dict(zip(keys, self.store.look(keys).lessons, strict=True))
            swaps: dict[Event, Swap] = {}
            for event, record in zip(events, self.store.fetch(HISTORY, [e.id for e in events]), strict=True):
                if record is None or _digest(held[event.key]) != event.made:
                    yield event, "changed since" if record else "too old"
                else:
                    swaps[event] = held[event.key], codec.decode_optional(record.detail)
                    held[event.key] = swaps[event][1]
            if approved := [old for event, (_, old) in swaps.items() if old and event.source == APPROVE]:
                self.store.put(WITHDRAWN, list(map(withdrawal_of, approved)), keep=self.settings.max_changes)
            records = [
                record_of(swap, Origin("undo", batch, actor), undoes=event.id)
                for event, swap in swaps.items()
            ]
            for event, change in zip(swaps, self.store.swap(list(swaps.values()), records), strict=True):
                yield event, "undone" if change else "changed since"

    def count_too_old(self, selection: Selection) -> int:
        """The selected lessons that stand but were taught before their user's history begins."""
        if selection.event:
            return 0
        begins: dict[str, float] = {}
        for event in self.events():
            begins[event.user] = min(event.time, begins.get(event.user, math.inf))
        return sum(lesson.time < begins.get(lesson.user, math.inf) for lesson in self.lessons(selection))

    def count_recorded(self, origin: Origin, since: float) -> int:
        """A full Redis still removes lessons, but has no room to record that."""
        return sum((each.source, each.batch) == (origin.source, origin.batch) for each in self.events(since))

    def forget(self, lessons: Sequence[Lesson], origin: Origin, is_by_age: bool = False) -> int:
        """Take these lessons out of the ledger, and return how many were still there."""
        swaps: list[Swap] = [(lesson, None) for lesson in lessons]
        records = [record_of(swap, origin, is_by_age=is_by_age) for swap in swaps]
        return sum(map(bool, self.store.swap(swaps, records)))

    def trim(self) -> None:
        """Past the limit, the users with the most changes lose their oldest. A flood erases only itself."""
        self.store.put(HISTORY, [], since=time.time() - self.settings.max_age_days * 86_400)
        if self.store.count(HISTORY) <= self.settings.max_changes:
            return
        excess = excess_by_holder(Counter(event.user for event in self.events()), self.settings.max_changes)
        deletions = []
        for event in self.events():
            if excess.get(event.user):
                excess[event.user] -= 1
                deletions.append(Record(event.id, 0, b""))
        self.store.put(HISTORY, deletions)


def _pushed_out_by(batch: str | None, events: Iterable[Event]) -> set[str]:
    """The IDs of the expiries that made room for a batch. A daemon expires without knowing for whom.

    They are all those that came while the batch ran, and later ones up to the room that it still took.
    """
    pushed_out, own, unclaimed = set[str](), set[str](), list[str]()
    room_taken = Counter[Label | None]()
    for event in events:
        if event.undoes in own:
            break
        makes_room = event.source == "expiry" and not (event.batch or event.is_by_age)
        if event.batch == batch:
            own.add(event.id)
            pushed_out.update(unclaimed)
            unclaimed.clear()
            room_taken[event.label] += 1
            room_taken[event.old_label] -= 1
        elif own and makes_room and room_taken[event.old_label] > 0:
            pushed_out.add(event.id)
            room_taken[event.old_label] -= 1
        elif own and makes_room:
            unclaimed.append(event.id)
    return pushed_out


def _removals_first(newest_first: list[Event]) -> list[Event]:
    """A lesson that came back before there was room for it would be expired again by a daemon."""
    growth = Counter[Key]()
    for event in newest_first:
        growth[event.key] += (event.old_label is not None) - (event.label is not None)
    return sorted(newest_first, key=lambda event: (growth[event.key], event.key))


def _pages(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
