"""The label that each user gave each message. They are kept apart from the layers, which come and go."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator

from spamd.core import SITE, Label, Lesson
from spamd.mail.content import Mail
from spamd.replica import format_one
from spamd.senders import marked
from spamd.store.interface import Change, Position, Store

_PAGE = 512


class Marks:
    def __init__(self) -> None:
        self.per_user: Counter[str] = Counter()
        """How many marks each user has, which is one for each of their lessons."""
        # Keys are 64-bit hashes under this process's secret seed, at a third of the memory of the names.
        self._marks: dict[int, int] = {}
        self._authors: Counter[int] = Counter()
        """For a user and an author, how many of that author's messages the user has marked as spam."""

    def swap(self, removed: Lesson | None, added: Lesson | None) -> None:
        """The removal of a lesson that was never added is ignored, and so is a second addition."""
        if removed and self._marks.pop(hash((removed.user, removed.identity)), None) is not None:
            self._count(removed, -1)
        is_mark = added and (added.user != SITE or added.author)
        if added and is_mark and (key := hash((added.user, added.identity))) not in self._marks:
            self._marks[key] = hash(added.seal) << 1 | added.label
            self._count(added, 1)

    def _count(self, lesson: Lesson, step: int) -> None:
        if lesson.user != SITE:
            self.per_user[lesson.user] += step
        for digest in marked.split(lesson.author):
            key = hash((lesson.user, digest))
            self._authors[key] += step
            if self._authors[key] <= 0:
                del self._authors[key]

    def has_marked(self, user: str, digest: bytes) -> bool:
        return hash((user, digest)) in self._authors

    def load(
        self,
        store: Store,
        lessons: Iterator[Lesson],
        position: Position,
        rename: Callable[[Lesson | None], Lesson | None] = lambda lesson: lesson,
    ) -> Iterator[Change]:
        """Read these lessons while feedback goes on. It ends as of the last change that it yields."""
        changed = set()
        while True:
            page = list(itertools.islice(lessons, _PAGE))
            for change in store.changes(position, store.census().position):
                self.swap(rename(change.removed), rename(change.added))
                changed.add(change.key)
                position = change.position
                yield change
            for lesson in page:
                if (lesson.user, lesson.identity) not in changed:
                    self.swap(None, rename(lesson))
            if not page:
                return

    def on(self, mail: Mail, user: str, subject_prefix: str) -> Label | None:
        """The user's label for this very message. Ham must not cover a twin that reads differently."""
        for identity in mail.identity, *format_one.aliases_of(mail):
            if (mark := self._marks.get(hash((user, identity)))) is None:
                continue
            label, seal = Label(mark & 1), mark >> 1
            if seal == hash(format_one.NO_SEAL):
                is_same = format_one.marks_without_seal(mail, identity, label)
            else:
                is_same = seal == hash(mail.seal)
            is_disguised = label is Label.HAM and mail.subject_prefix not in ("", subject_prefix.strip())
            if is_same and not is_disguised:
                return label
        return None
