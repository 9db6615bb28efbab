import random
from collections import Counter

from spamd.core import Label
from spamd.replica.marks import Marks
from spamd.store.sqlite import ScratchStore
from tests.support.lessons import add, lesson

USERS = ["ann", "ben", "cat"]


def test_marks_that_are_loaded_during_feedback_end_with_the_lessons_that_stand(monkeypatch):
    store, rng = ScratchStore(), random.Random(0)
    made = [lesson(n, rng.choice(list(Label)), rng.choice(USERS), slots=30) for n in range(900)]
    add(store, made[:800])
    lessons_of, turns = store.lessons_of, iter(range(3))

    def while_others_teach(user):
        read, turn = list(lessons_of(user)), next(turns)
        store.swap(
            [(each, None) for each in made[turn:90:3]] + [(None, each) for each in made[800 + turn :: 3]]
        )
        return read

    monkeypatch.setattr(store, "lessons_of", while_others_teach)
    marks = Marks()
    lessons = (lesson for user in USERS for lesson in store.lessons_of(user))
    assert len(list(marks.load(store, lessons, store.census().position))) == 190
    assert marks.per_user == Counter(each.user for each in made[90:])
