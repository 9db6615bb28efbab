"""Made-up lessons, and the slow and obvious sum of a ledger."""

import random
from collections import Counter

import numpy as np

from spamd.config.schema import Settings
from spamd.core import Label, Lesson
from spamd.filter import Filter
from spamd.store.codec import encode_lesson


def lesson(number, label=Label.SPAM, user="", *, time=None, weight=None, slots=2_000, size=12):
    rng = random.Random(f"{number}{label}{user}")
    return Lesson(
        identity=f"{number:032x}",
        user=user,
        label=Label(label),
        time=1_700_000_000.25 + number if time is None else time,
        version=1,
        slots=np.array(sorted(rng.sample(range(slots), size)), np.uint32),
        weight=rng.choice([1, 16, 255]) if weight is None else weight,
        tally=np.array([rng.randint(-(2**31), 2**31 - 1) for _ in range(5)], np.int32),
        pull=rng.random(),
    )


def add(store, lessons):
    assert all(store.swap([(None, each) for each in lessons]))


def forget_user(store, user):
    return Filter(store, Settings(), only_for=()).forget_user(user)


def as_bytes(lessons):
    return sorted(encode_lesson(each) for each in lessons)


def ledger(store):
    return as_bytes(store.ledger_at(store.census().position))


def assert_sum_of(table, lessons):
    cells, totals = Counter(), Counter()
    for each in filter(lambda each: each.weight, lessons):
        totals.update({each.label: 1} | {2 + index: int(step) for index, step in enumerate(each.tally)})
        for slot in each.slots.tolist():
            cells.update({4 * slot + each.label: 1, 4 * slot + 2 + each.label: each.weight})
    slots = sorted({cell // 4 for cell in cells})
    assert table.slots_in_use == len(slots)
    expected = [[cells[4 * slot + column] for column in range(4)] for slot in slots]
    assert table.counts(np.array(slots, np.uint32)).cells.tolist() == expected
    assert table.totals.tolist() == [totals[index] for index in range(len(table.totals))]
