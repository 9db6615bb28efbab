"""What a process keeps of all users' lessons at once: the marks, and how many lessons each user has."""

import itertools
from collections import Counter
from collections.abc import Iterator

from spamd.core import SITE, Lesson
from spamd.replica.marks import Marks
from spamd.store.interface import Change, Position, Store

_PAGE = 512


class Roster:
    def __init__(self) -> None:
        self.marks = Marks()
        self.lessons: Counter[str] = Counter()

    def swap(self, removed: Lesson | None, added: Lesson | None) -> None:
        """The removal of a lesson that was never added is ignored, and so is a second addition."""
        if removed and self.marks.remove(removed):
            self.lessons[removed.user] -= 1
        if added and added.user != SITE and self.marks.add(added):
            self.lessons[added.user] += 1

    def fill(self, store: Store, position: Position) -> Iterator[Change]:
        """Read the users' lessons while feedback goes on. It ends as of the last change that it yields."""
        lessons, changed = itertools.chain.from_iterable(map(store.lessons_of, store.users())), set()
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
