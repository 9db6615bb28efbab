"""What a process keeps of all users' lessons at once: the marks, and each user's share of the counts."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator

from spamd.core import SITE, Lesson
from spamd.replica.marks import Marks
from spamd.replica.user_counts import UserCounts
from spamd.store.interface import Change, Position, Store

_PAGE = 512


class Roster:
    def __init__(self, trusted: frozenset[str] = frozenset()) -> None:
        self.trusted = trusted
        """Their lessons count as the site's, so they have no share."""
        self.marks, self.counts = Marks(), UserCounts()
        self.lessons: Counter[str] = Counter()

    def swap(self, removed: Lesson | None, added: Lesson | None) -> None:
        """The removal of a lesson that was never added is ignored, and so is a second addition."""
        if removed and self.marks.remove(removed):
            self._count(removed, -1)
        if added and added.user != SITE and self.marks.add(added):
            self._count(added, +1)

    def fill(self, store: Store, position: Position) -> Iterator[Change]:
        """Read the users' lessons while feedback goes on. It ends as of the last change that it yields."""
        lessons, changed = lessons_of_users(store), set()
        while True:
            page = list(itertools.islice(lessons, _PAGE))
            for change in store.changes(position, store.census().position):
                self.swap(change.removed, change.added)
                changed.add(change.key)
                position = change.position
                yield change
            for lesson in page:
                if (lesson.user, lesson.identity) not in changed:
                    self.swap(None, lesson)
            if not page:
                break
        self.counts.settle()
        self.counts.compact()

    def _count(self, lesson: Lesson, sign: int) -> None:
        self.lessons[lesson.user] += sign
        if lesson.weight and lesson.user not in self.trusted:
            self.counts.count(lesson, sign)


def lessons_of_users(store: Store, but: Iterable[str] = ()) -> Iterator[Lesson]:
    return itertools.chain.from_iterable(map(store.lessons_of, store.users().difference(but)))
