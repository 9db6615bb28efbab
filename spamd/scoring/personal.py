"""One user's own lessons, as a layer over the shared model."""

from collections.abc import Iterable

from spamd.core import Lesson


class PersonalLayer:
    def __init__(self, lessons: Iterable[Lesson] = ()) -> None:
        self._lessons = {lesson.identity: lesson for lesson in lessons}

    def add(self, lesson: Lesson) -> None:
        self._lessons[lesson.identity] = lesson

    def remove(self, lesson: Lesson) -> None:
        self._lessons.pop(lesson.identity, None)

    @property
    def nbytes(self) -> int:
        return sum(lesson.slots.nbytes for lesson in self._lessons.values())
