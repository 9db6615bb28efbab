"""The promises that every store keeps."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.core import SLOTS, Label
from spamd.errors import SpamdError
from spamd.learning.auditing import audit
from spamd.store.interface import HistoryLost, NotEmpty, Position, Record
from tests.support.lessons import add, as_bytes, assert_sum_of, forget_user, ledger, lesson
from tests.support.stores import KINDS, store_maker

HAM, SPAM = Label


@pytest.fixture(scope="module", params=KINDS)
def make_store(request, tmp_path_factory):
    with store_maker(request.param, tmp_path_factory.mktemp("store")) as make:
        yield make


@pytest.fixture
def store(make_store):
    with make_store() as opened:
        yield opened


STEP = st.tuples(
    st.integers(0, 5), st.sampled_from(["", "ann"]), st.sampled_from([HAM, SPAM, None]), st.integers(0, 4095)
)


@settings(max_examples=12)
@given(steps=st.lists(STEP, min_size=5, max_size=40))
def test_any_mix_of_learn_relabel_and_forget_leaves_the_sum_of_the_ledger(make_store, steps):
    held = {}
    with make_store() as store:
        for number, user, label, weight in steps:
            new = None if label is None else lesson(number, label, user, weight=weight, slots=40)
            [old] = store.look([(user, f"{number:032x}")]).lessons
            if old or new:
                assert all(store.swap([(old, new)]))
            held[user, number] = new
        lessons = [each for each in held.values() if each]
        assert ledger(store) == as_bytes(lessons)
        assert_sum_of(store.read_table()[1], lessons)
        assert store.census().lessons == tuple(
            sum(each.label == label for each in lessons) for label in Label
        )
        assert store.users() == {each.user for each in lessons} - {""}


def test_a_swap_from_a_stale_reading_changes_nothing(store):
    first, second = lesson(1, SPAM), lesson(1, HAM)
    add(store, [first])
    assert store.swap([(None, second), (second, None), (lesson(2), None)]) == [None] * 3
    assert_sum_of(store.read_table()[1], [first])


def test_of_many_who_teach_one_message_at_once_one_wins(store):
    rivals = [lesson(1, time=float(moment)) for moment in range(8)]
    with ThreadPoolExecutor(8) as threads:
        made = list(threads.map(lambda rival: bool(store.swap([(None, rival)])[0]), rivals))
    assert sum(made) == 1
    assert_sum_of(store.read_table()[1], [rivals[made.index(True)]])


def test_the_first_and_last_slots_and_a_lesson_without_any_are_counted(store):
    span = 2_000 if store.name == "fakeredis" else SLOTS
    lessons = [lesson(number, number % 2, slots=span, size=1_900) for number in range(3)]
    lessons.append(replace(lesson(9), slots=np.array([0, span - 1], np.uint32)))
    lessons.append(replace(lesson(10), slots=np.empty(0, np.uint32)))
    add(store, lessons)
    assert_sum_of(store.read_table()[1], lessons)


def test_changes_lead_from_an_old_table_to_the_new_one(store):
    lessons = [lesson(number, number % 2) for number in range(150)]
    add(store, lessons[:5])
    position, table = store.read_table()
    add(store, lessons[5:])
    store.swap([(lessons.pop(0), None)])
    for change in store.changes(position, store.census().position):
        table.swap(change.removed, change.added)
    assert_sum_of(table, lessons)


def test_a_position_from_another_history_is_noticed(store):
    add(store, [lesson(1), lesson(2)])
    for stranger in (Position(1, "other"), Position(2, "other"), Position(7, "other")):
        with pytest.raises(HistoryLost):
            list(store.changes(stranger, store.census().position))


def test_the_ledger_is_read_as_of_one_moment_while_it_changes(store):
    lessons = [lesson(number, size=2) for number in range(600)]
    add(store, lessons)
    reading = store.ledger_at(store.census().position)
    store.swap([(lessons[0], None), (lessons[599], lesson(599, HAM)), (None, lesson(1000))])
    read = [next(reading) for _ in range(10)]
    store.swap([(each, None) for each in lessons[1:599:9]] + [(None, lesson(1001))])
    assert as_bytes([*read, *reading]) == as_bytes(lessons)


def test_users_with_alike_or_odd_names_stay_apart(store):
    names = ["ann", "ann@example.org", "an", "a*", "x'; DROP TABLE ledger; --", "{tag}", "用户", "(", "ann."]
    add(store, [lesson(number, user=name) for name in names for number in range(2)])
    assert store.users() == set(names)
    assert forget_user(store, "ann") == 2
    for name in names[1:]:
        assert as_bytes(store.lessons_of(name)) == as_bytes(lesson(number, user=name) for number in range(2))
    assert audit(store).passed


def test_the_oldest_are_found_by_class_age_and_floor(store):
    add(store, [lesson(number, number % 2, time=float(100 - number)) for number in range(10)])
    assert [each.time for each in store.oldest(HAM, 3, math.inf)] == [92, 94]
    assert [each.time for each in store.oldest(SPAM, 0, 95)] == [91, 93]
    assert store.oldest(SPAM, 5, math.inf) == []


def test_replacing_needs_leave_and_is_all_or_nothing(store):
    old, new = [lesson(1, user="ann")], [lesson(number, number % 2, "bob") for number in range(100)]
    store.replace(old, overwrite=False)

    def failing():
        yield from new
        raise SpamdError("unreadable")

    with pytest.raises(NotEmpty):
        store.replace(new, overwrite=False)
    with pytest.raises(SpamdError, match="unreadable"):
        store.replace(failing(), overwrite=True)
    assert ledger(store) == as_bytes(old)
    store.replace(new, overwrite=True)
    assert (store.users(), store.census().lessons) == ({"bob"}, (50, 50))
    assert store.census().last_feedback == new[-1].time
    assert_sum_of(store.read_table()[1], new)
    assert forget_user(store, "bob") == 100
    assert_sum_of(store.read_table()[1], [])


def test_each_kind_of_record_keeps_its_newest(store):
    records = [Record(f"id{n}", float(n), b"summary%d" % n, b"detail%d" % n) for n in range(100)]
    store.put("one", records, keep=3)
    store.put("other", records[:5], keep=9, since=3)
    store.put("one", [records[97]._replace(time=500.0)], keep=3)
    assert [each.summary for each in store.records("one")] == [b"summary98", b"summary99", b"summary97"]
    assert [each.key for each in store.records("other")] == ["id3", "id4"]
    assert store.fetch("one", ["id99", "id1"]) == [records[99], None]
    store.put("one", [], keep=0)
    assert (list(store.records("one")), store.fetch("one", ["id99"])) == ([], [None])


def test_records_are_listed_once_each_from_any_time_though_many_share_one(store):
    records = [Record(f"id{n:04}", 1_700_000_000.1 + n // 700, b"x") for n in range(1_500)]
    store.put("one", records, keep=2_000)
    assert list(store.records("one")) == records
    assert list(store.records("one", since=records[700].time)) == records[700:]
