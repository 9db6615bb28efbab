"""This process's copy of the model, which follows the store's changes.

Invariant: whenever `following` is free, the counts are the sum of the lessons that the store held at
`position`, and so are the marks. A user's layer is read at or after that position, and ignores changes
that it has seen.

`reading` is held briefly, to read or change the copy. A daemon never holds it across a call to the store,
so scoring never waits for the network. `following` keeps the copy at its position, and is held across
such calls. Whoever needs both takes `following` first. Layers are built and indexes merged outside
`reading`, and then put in place in one step.
"""

import itertools
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property

from spamd.config.users import Users
from spamd.core import SITE, Counts, Lesson, Slots
from spamd.errors import SpamdError
from spamd.model.scoring import PersonalLayer
from spamd.replica.layers import LayerCache
from spamd.replica.locks import FairLock
from spamd.replica.marks import Marks
from spamd.replica.stored_names import StoredNames
from spamd.store.interface import (
    CHANGES_KEPT,
    SENT,
    Census,
    Change,
    HistoryLost,
    Key,
    Position,
    Snapshot,
    Store,
    Swap,
    key_of,
)
from spamd.store.table import Table

_HEAVY = 1_000
"""Users with more lessons than this queue for a thread of their own, so that no one else waits for them."""
_HEAVY_LAYER_BYTES = 13 << 20
"""The cache makes this much room before such a user's layer is built."""
_APPLIED_AT_ONCE = 16
"""Changes cost far less in a group, but scoring waits while one is applied."""
_REST_PER_WORK = 2.0
"""After a group, the thread that follows an import rests this many times as long as it worked."""
_FAR_BEHIND = CHANGES_KEPT * 2 // 3
"""With this many changes to go it takes no rest, as the store may soon drop them."""


class ModelCopy:
    """The shared counts, the users' marks, and the personal layers of the users who had mail lately."""

    def __init__(
        self, store: Store, only_for: Collection[str] | None = None, users: Users | None = None
    ) -> None:
        """It is empty until `catch_up`, which loads the marks of these users, or with None everyone's."""
        self.census = Census()
        self.failure: SpamdError | None = None
        """Why the last attempt to catch up failed."""
        self.refusal = ""
        """Why the store takes no writes, although it answers."""
        self.matched_at = time.monotonic()
        self.position: Position | None = None
        self.layers = LayerCache(0)
        self.reading, self.following = FairLock(), threading.RLock()
        self.is_awaited = threading.Event()
        """Set it before waiting for `following`, so that whoever holds that takes no more rests."""
        self._store, self._only_for = store, only_for
        self._table = Table()
        self.trusted: frozenset[str] = frozenset()
        """The users whose lessons count as the site's."""
        self.marks = Marks()
        self.users = users or Users()
        """When it is replaced, the next `catch_up` finds out anew whose each lesson is."""
        self.names = StoredNames(store, self.users)
        self._missed: dict[object, tuple[str, list[Swap]]] = {}
        """For each layer that is being built, its user and the changes that came meanwhile."""
        self._fetches: dict[str, Future[PersonalLayer | None]] = {}
        self._fetching_threads = ThreadPoolExecutor(2, "layers"), ThreadPoolExecutor(1, "heavy-layers")

    def counts(self, slots: Slots) -> Counts:
        return self._table.counts(slots)

    @property
    def shared_lessons(self) -> tuple[int, int]:
        return self._table.lessons

    def has_marked(self, user: str, digest: bytes) -> bool:
        """Whether the user or the site has a spam lesson whose author has this digest."""
        with self.reading:
            if self.marks.has_marked(user, digest) or self.marks.has_marked(SITE, digest):
                return True
        return self._only_for is not None and digest in self._authors_marked_by_site

    @cached_property
    def _authors_marked_by_site(self) -> set[bytes]:
        """A command reads them only when it is about to trust a sender."""
        return {each.author for page in self._store.pages() for each in page if each.user == SITE}

    def lacks(self, user: str) -> bool:
        with self.reading:
            layer = self.layers.get(user)
        return layer.is_stale if layer else self.marks.per_user[user] > 0

    def fetch(self, user: str) -> Future[PersonalLayer | None]:
        """`personal` in a thread. Callers who ask for one user at once share the work."""
        with self.reading:
            if not (future := self._fetches.get(user)):
                threads = self._fetching_threads[self.marks.per_user[user] > _HEAVY]
                future = self._fetches[user] = threads.submit(self._fetch, user)
            return future

    def personal(self, user: str, may_be_stale: bool = False) -> PersonalLayer | None:
        """A user's layer, built if need be."""
        if user == SITE:
            return None
        user = self.names.user_by_name.get(user, user)
        with self.reading:
            if (held := self.layers.get(user)) and (may_be_stale or not held.is_stale):
                return held
            layers, ticket = self.layers, object()
            _, missed = self._missed[ticket] = user, list[Swap]()
            room = _HEAVY_LAYER_BYTES if self.marks.per_user[user] > _HEAVY else 0
            layers.reserve(room)
        try:
            layer = PersonalLayer(
                each for name in self.names.of(user) for each in self._store.lessons_of(name)
            )
            while True:
                with self.reading:
                    swaps, missed[:] = missed[:], []
                    if not swaps:
                        layers.reserve(-room)
                        room = 0
                        layers.put(user, layer)
                        return layer
                for swap in swaps:
                    layer.swap(*swap)
                layer.index()
        finally:
            with self.reading:
                del self._missed[ticket]
                layers.reserve(-room)

    def catch_up(self, keys: Sequence[Key] = (), gives_way: bool = False) -> Snapshot:
        """Move to the store's position, and read the lessons of `keys` in the same request.

        With `gives_way` it rests between groups of changes, so that an import does not hold up mail.
        """
        with self.following:
            self.is_awaited.clear()
            try:
                started, position = time.monotonic(), self.position
                snapshot = self._store.look(keys, after=position.number if position else None)
                if (
                    position is None
                    or self.names.users is not self.users
                    or not self._follow(position, snapshot, gives_way)
                ):
                    self._reload()
                    if self.position != snapshot.census.position:
                        return self.catch_up(keys)
            except SpamdError as error:
                self.failure = error
                raise
            self.census, self.failure, self.matched_at = snapshot.census, None, started
            self.refusal = snapshot.refusal
            return snapshot

    def advance(self, changes: Sequence[Change], *, are_applied: bool = False) -> bool:
        """Take this process's own changes without reading them back, if nothing else came between."""
        with self.following:
            marks = [self.position.mark if self.position else None, *(each.position.mark for each in changes)]
            if [change.follows for change in changes] != marks[:-1]:
                return False
            for change in changes:
                if not are_applied:
                    self.apply(change.removed, change.added)
                self.position, self.census = change.position, self.census.after(change)
            return True

    def apply(self, removed: Lesson | None, added: Lesson | None) -> None:
        self._apply_all([(removed, added)])

    def _apply_all(self, swaps: Sequence[Swap]) -> None:
        with self.reading:
            users = {self._swap(removed, added) for removed, added in swaps}
            layers = {user: layer for user in users if (layer := self.layers.get(user))}
        for user, layer in layers.items():
            layer.index()
            with self.reading:
                if self.layers.get(user) is layer:
                    self.layers.put(user, layer)

    def _swap(self, removed: Lesson | None, added: Lesson | None) -> str:
        """Returns whose lesson it is."""
        self._table.swap(removed, added)
        removed, added = self.names.as_users(removed), self.names.as_users(added)
        user, _ = key_of((removed, added))
        self.marks.swap(removed, added)
        if user != SITE:
            if layer := self.layers.get(user):
                layer.swap(removed, added)
            for name, missed in self._missed.values():
                if name == user:
                    missed.append((removed, added))
        return user

    def _fetch(self, user: str) -> PersonalLayer | None:
        try:
            return self.personal(user)
        finally:
            with self.reading:
                del self._fetches[user]

    def _follow(self, position: Position, snapshot: Snapshot, gives_way: bool) -> bool:
        worked = time.thread_time()
        try:
            changes = self._store.changes(position, snapshot.census.position, snapshot.changes)
            while group := list(itertools.islice(changes, _APPLIED_AT_ONCE)):
                self._apply_all([(change.removed, change.added) for change in group])
                self.position = group[-1].position
                if gives_way and 0 < snapshot.census.position.number - self.position.number < _FAR_BEHIND:
                    self.is_awaited.wait(_REST_PER_WORK * (time.thread_time() - worked))
                    worked = time.thread_time()
        except HistoryLost:
            return False
        return True

    def _reload(self) -> None:
        (position, table), marks = self._store.read_table(), Marks()
        names = StoredNames(self._store, self.users)
        wanted = [
            name
            for name, user in names.user_by_name.items()
            if self._only_for is None or user in self._only_for
        ]
        # Only the whole ledger has the site's marks, and they matter only once a sender can be trusted.
        reads_all = self._only_for is None and self._store.count(SENT)
        pages = self._store.pages() if reads_all else map(self._store.lessons_of, wanted)
        for change in marks.load(self._store, itertools.chain.from_iterable(pages), position, names.as_users):
            table.swap(change.removed, change.added)
            position = change.position
        with self.reading:
            self.position, self._table, self.marks, self.names = position, table, marks, names
            self.layers = LayerCache(self.layers.budget)
