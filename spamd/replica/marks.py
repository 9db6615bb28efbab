"""The label that each user gave each message. They are kept apart from the layers, which come and go."""

from spamd.core import Label, Lesson
from spamd.mail.content import Mail


class Marks:
    def __init__(self) -> None:
        # Keys are 64-bit hashes under this process's secret seed, at a third of the memory of the names.
        self._marks: dict[int, int] = {}

    def add(self, lesson: Lesson) -> bool:
        """Whether the user had no mark on the message."""
        if is_new := (key := hash((lesson.user, lesson.identity))) not in self._marks:
            self._marks[key] = hash(lesson.seal) << 1 | lesson.label
        return is_new

    def remove(self, lesson: Lesson) -> bool:
        """Whether the user had one."""
        return self._marks.pop(hash((lesson.user, lesson.identity)), None) is not None

    def swap(self, removed: Lesson | None, added: Lesson | None) -> None:
        if removed:
            self.remove(removed)
        if added:
            self.add(added)

    def on(self, mail: Mail, user: str, subject_prefix: str) -> Label | None:
        """The user's label for this very message. Ham must not cover a twin that reads differently."""
        for identity in mail.identity, mail.former_identity:
            if (mark := self._marks.get(hash((user, identity)))) is None:
                continue
            label, seal = Label(mark & 1), mark >> 1
            # A lesson of format 1 has no seal.
            is_sealed = seal != hash(b"")
            is_same = (
                seal == hash(mail.seal) if is_sealed else identity == mail.identity or label is Label.SPAM
            )
            is_disguised = label is Label.HAM and mail.subject_prefix not in ("", subject_prefix.strip())
            if is_same and not is_disguised:
                return label
        return None
