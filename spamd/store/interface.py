"""What every store offers. All methods are safe from several threads, and may raise StoreUnavailable."""

import math
import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import msgspec

from spamd.core import Lesson
from spamd.errors import SpamdError, StoreUnavailable
from spamd.store.table import Table

CHANGES_KEPT = 2_048
"""A worker's copy that is further behind than this loads the whole table again."""
PAGE = 64
"""Lessons per request, few enough that Redis is never held for long."""
RECORD_PAGE = 500
POOLS = ("ham", "spam", "personal-ham", "personal-spam")
"""Each expires by itself, so lessons that are personal only never push out shared ones."""
HISTORY, LISTS, SENT = "history", "lists", "sent"
WITHDRAWN = "withdrawn"
"""The held lessons whose approval was undone."""
SIGHTINGS = "sightings"
"""What the checks found on recent mail."""
ACCOUNTS, TOKENS, SIGNED_OUT = "accounts", "tokens", "signed-out"
MAILBOXES = "mailboxes"
"""Whose mail each imported lesson was."""
IMAP_RECEIPTS = "imap-receipts"
CHOICES, DIGESTS, LINKS_ASKED, KEYS = "choices", "digests", "links-asked", "keys"
MIRRORED_KINDS = (LISTS, SENT, TOKENS, SIGNED_OUT, CHOICES)
"""Every write of these kinds of record is also a piece of news, which workers follow."""
BACKED_UP_KINDS = (
    HISTORY,
    LISTS,
    SENT,
    SIGHTINGS,
    WITHDRAWN,
    ACCOUNTS,
    TOKENS,
    MAILBOXES,
    CHOICES,
    DIGESTS,
    KEYS,
)
NEWS_KEPT = 1_024
TICK = 1e-6
"""The least time by which a record of the history follows the one before."""
NO_LIMIT = 1 << 31

Key = tuple[str, str]
"""A user and an identity. The ledger holds one lesson for each."""
Swap = tuple[Lesson | None, Lesson | None]
"""The lesson to remove, and the one to put in its place."""


class Position(NamedTuple):
    """A point in a store's history. The random mark tells apart histories that forked at a failover."""

    number: int = 0
    mark: str = ""

    def next(self) -> "Position":
        return Position(self.number + 1, new_mark())


@dataclass(frozen=True, slots=True)
class Change:
    follows: str
    """The mark of the position before it."""
    position: Position
    removed: Lesson | None
    added: Lesson | None

    @property
    def key(self) -> Key:
        return key_of((self.removed, self.added))


@dataclass(frozen=True, slots=True)
class Census:
    position: Position = Position()  # noqa: RUF009
    pools: tuple[int, ...] = (0,) * len(POOLS)
    last_feedback: float = 0.0

    @property
    def shared(self) -> tuple[int, int]:
        return self.pools[0], self.pools[1]

    @property
    def lessons(self) -> tuple[int, int]:
        return self.pools[0] + self.pools[2], self.pools[1] + self.pools[3]

    def after(self, change: Change) -> "Census":
        pools, newest = list(self.pools), self.last_feedback
        if change.removed:
            pools[pool_of(change.removed)] -= 1
        if change.added:
            pools[pool_of(change.added)] += 1
            newest = max(newest, change.added.time)
        return Census(change.position, tuple(pools), newest)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """What `Store.look` saw, all at one position."""

    census: Census
    lessons: list[Lesson | None]
    changes: list[Change]
    refusal: str = ""
    """Why the store takes no writes, although it answers."""


class Record(NamedTuple):
    """Anything kept beside the lessons. Each kind has a name, and its user gives the bytes meaning."""

    key: str
    time: float
    summary: bytes
    detail: bytes = b""
    """The large part, which a listing leaves out."""


class HistoryLost(StoreUnavailable):
    def __init__(self) -> None:
        super().__init__("the store was restored, flushed or changed too fast while it was read; try again")


class NotEmpty(SpamdError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} already holds lessons; add --force to replace them")


def encode_news(kind: str, records: Sequence[Record]) -> bytes:
    """Empty if there is none."""
    return msgspec.msgpack.encode((kind, records)) if records and kind in MIRRORED_KINDS else b""


NO_NEWS = msgspec.msgpack.encode(("", []))
"""A piece of news that changes nothing."""
decode_news = msgspec.msgpack.Decoder(tuple[str, list[Record]]).decode


def new_mark() -> str:
    return secrets.token_hex(8)


def pool_of(lesson: Lesson) -> int:
    return int(lesson.label) + (0 if lesson.weight else 2)


def key_of(swap: Swap) -> Key:
    lesson = swap[0] or swap[1]
    assert lesson
    return lesson.user, lesson.identity


class Store(ABC):
    name: str
    """Where the store is, without any password."""
    batch_size = 1_000
    """How many swaps to make at once. A large batch rewrites most of the counts, whatever its size."""

    @abstractmethod
    def format(self) -> int:
        """An older format is read as it is. The first write migrates it, after saving a way back."""

    @abstractmethod
    def look(self, keys: Sequence[Key] = (), after: int | None = None) -> Snapshot:
        """The census with the lessons of `keys` and a page of the changes `after`."""

    @abstractmethod
    def swap(self, swaps: Sequence[Swap], history: Sequence[Record] = ()) -> list[Change | None]:
        """Make each swap, in ledger and counts at once, if the ledger still holds the lesson to remove.

        `history` has a record for each swap, which is written in the same step. The store moves its time on
        if need be, so that it sorts after every earlier record whatever the callers' clocks say.

        With no swaps at all, it still waits until what is stored is as safe as the settings demand.
        """

    @abstractmethod
    def read_table(self) -> tuple[Position, Table]:
        """All counts as they were at one position."""

    @abstractmethod
    def pages(self) -> Iterator[list[Lesson]]:
        """The ledger. A lesson may come twice; one that changes meanwhile, in either form or not at all."""

    @abstractmethod
    def lessons_of(self, user: str) -> Iterator[Lesson]:
        """One named user's lessons."""

    @abstractmethod
    def unshared(self) -> Iterator[Lesson]:
        """The lessons that have no weight, with no more promises than `pages` makes."""

    @abstractmethod
    def users(self) -> set[str]:
        """The named users who have lessons."""

    @abstractmethod
    def oldest(self, pool: int, keep: int, before: float) -> list[Lesson]:
        """Up to a batch of a pool's lessons from before that time, sparing its newest `keep`."""

    @abstractmethod
    def replace(self, lessons: Iterable[Lesson], overwrite: bool) -> None:
        """Make these the whole ledger in one step. If reading them raises, nothing changes."""

    @abstractmethod
    def put(self, kind: str, records: Sequence[Record], keep: int = NO_LIMIT, since: float = 0) -> None:
        """Write records, deleting those whose summary is empty.

        Then drop those from before `since`, and the oldest beyond `keep`. That makes no news.
        """

    @abstractmethod
    def put_if(self, kind: str, record: Record, expected: bytes) -> bool:
        """Write a record if the one that it replaces has the expected summary, which is empty for none."""

    @abstractmethod
    def news(self, first: str | None) -> list[tuple[str, bytes]]:
        """A page of news with its positions, from that position on. With None, the latest piece alone."""

    @abstractmethod
    def fetch(self, kind: str, keys: Sequence[str]) -> list[Record | None]: ...

    @abstractmethod
    def count(self, kind: str) -> int: ...

    @abstractmethod
    def records_after(self, kind: str, time: float, key: str) -> list[Record]:
        """A RECORD_PAGE of those that sort after this time and key, without their details."""

    @abstractmethod
    def newest_entries(
        self, owners: Sequence[str] | None, text: str, offset: int, limit: int
    ) -> tuple[list[Record], int]:
        """A page of the records of LISTS, newest first, and how many match in all.

        A key is an entry, a space and its owner. The entry must hold the text. None stands for all owners.
        """

    @abstractmethod
    def entry_counts(self) -> dict[str, int]:
        """How many of the records of LISTS each owner has."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def tidy(self) -> None:
        """Remove what a restore that was killed has left behind."""

    @abstractmethod
    def wipe(self) -> None:
        """Drop the changes and news, which hold what was deleted, and clear any file of spamd's own.

        Workers that had not caught up load everything again.
        """

    def census(self) -> Census:
        return self.look().census

    def lessons_at(self, keys: Sequence[Key]) -> Iterator[Lesson | None]:
        """One for each of any number of keys. They are read a page at a time, and so not at one moment."""
        for start in range(0, len(keys), PAGE):
            yield from self.look(keys[start : start + PAGE]).lessons

    def delete(self, kind: str, keys: Collection[str]) -> int:
        self.put(kind, [Record(key, 0, b"") for key in keys])
        return len(keys)

    def records(self, kind: str, since: float = -math.inf) -> Iterator[Record]:
        """Oldest first, without their details. One that is written again meanwhile may come twice."""
        key = ""
        while page := self.records_after(kind, since, key):
            yield from page
            key, since = page[-1][:2]

    def changes(self, since: Position, until: Position, page: Sequence[Change] = ()) -> Iterator[Change]:
        """Every change from one position to a later one, or HistoryLost if they are not one chain.

        A caller that has read the first page already passes it.
        """
        while since != until:
            page = (page or self.look(after=since.number).changes)[: max(0, until.number - since.number)]
            if not page:
                raise HistoryLost
            for change in page:
                if change.follows != since.mark:
                    raise HistoryLost
                since = change.position
                yield change
            page = ()

    def ledger_at(self, position: Position) -> Iterator[Lesson]:
        """Each lesson held at a recent position, once, while feedback goes on.

        What a key held then is what its first later change removed, or else what it still holds.
        """
        seen: set[Key] = set()
        pages = self.pages()
        while True:
            page = next(pages, None)
            now = self.census().position
            changed = [(change.key, change.removed) for change in self.changes(position, now)]
            position = now
            for key, lesson in changed + [((each.user, each.identity), each) for each in page or ()]:
                if key not in seen:
                    seen.add(key)
                    if lesson:
                        yield lesson
            if page is None:
                return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
