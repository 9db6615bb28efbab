import random
from dataclasses import replace

import numpy as np
import pytest

from spamd import kernels
from spamd.core import Label
from spamd.replica import entries, sways, user_counts
from spamd.replica.roster import Roster
from spamd.replica.user_counts import UserCounts
from spamd.store.sqlite import ScratchStore
from spamd.store.table import Table
from tests.support.lessons import add, lesson

USERS = ["ann", "ben", "cat"]
PICK = sways.picked_by_evidence


def lessons(count, **shape):
    rng = random.Random(0)
    made = [lesson(n, rng.choice(list(Label)), rng.choice(USERS), **shape) for n in range(count)]
    return [replace(each, pull=float(rng.random() < 0.3)) for each in made]


def counted(standing, gone=()):
    counts = UserCounts()
    steps = [(each, +1) for each in [*gone, *standing]] + [(each, -1) for each in gone]
    for each, sign in steps:
        counts.count(each, sign)
        counts.settle()
        counts.compact()
    return counts


def sum_of(standing, slots):
    table = Table()
    for each in standing:
        table.swap(None, each)
    return table.counts(slots)


def plain(counts):
    return counts.cells.tolist(), counts.lessons, counts.tally.tolist()


@pytest.fixture(autouse=True)
def frequent_merges(monkeypatch):
    monkeypatch.setattr(user_counts, "_RECENT_ENTRIES", 1_500)
    monkeypatch.setattr(user_counts, "_MERGED_AT_ONCE", 500)


def test_counts_without_a_user_are_the_sum_of_everyone_elses_lessons():
    made, slots = lessons(1_500, slots=30), np.arange(40, dtype=np.uint32)
    counts, whole = counted(made[300:], gone=made[:300]), sum_of(made[300:], slots)
    for user in USERS:
        rest = sum_of([each for each in made[300:] if each.user != user], slots)
        assert plain(counts.without(counts.numbers[user], slots, whole)) == plain(rest)


def test_past_the_budget_a_share_is_estimated_and_still_depends_only_on_what_stands(monkeypatch):
    monkeypatch.setattr(user_counts, "BUDGETS", (20_000, 10_000))
    made = [replace(each, slots=each.slots << 12) for each in lessons(620, slots=1_024, size=100, weight=16)]
    slots = np.arange(1_024, dtype=np.uint32) << 12
    whole, rest = sum_of(made[20:], slots), sum_of([each for each in made[20:] if each.user != "ann"], slots)
    direct, roundabout = counted(made[20:]), counted(made[:19:-1], gone=made[:20])
    found = [each.without(each.numbers["ann"], slots, whole) for each in (direct, roundabout)]
    assert plain(found[0]) == plain(found[1]) != plain(rest)
    assert found[0].cells.sum(axis=0) == pytest.approx(rest.cells.sum(axis=0), rel=0.05)
    assert not roundabout.is_stale and counted(made[:20], gone=made[20:]).is_stale


@pytest.mark.kernels
@pytest.mark.parametrize("limits", [[1 << 22] * 2, [100, 250], [100, 1 << 22], [290, 0]])
def test_the_compiled_answers_are_the_python_ones_to_the_last_digit(limits):
    made, slots = lessons(700, slots=300, size=20), np.arange(1, 400, 2, dtype=np.uint32)
    scale = sways.Scale(60.0, 150.0, 30.0)
    for standing, gone in (made[100:], made[:100]), (made[:3], []), ([], []):
        counts, whole = counted(standing, gone), sum_of(standing, slots)
        asked = counts.index._replace(limits=limits), slots, whole.cells
        calls = [(sways.sway_by_user, label, counts.lessons, whole.lessons, scale) for label in Label]
        for user in range(3):
            calls += [(sways.likeness_to, label, user, 3, scale) for label in Label]
            calls += [(sways.cells_without, user, left) for left in (whole.lessons, (5, 7))]
        for compiled, *rest in calls:
            assert compiled(*asked, *rest).tolist() == kernels.references[compiled](*asked, *rest).tolist()


@pytest.mark.kernels
@pytest.mark.parametrize("limits", [[1 << 22] * 2, [10, 25]])
def test_the_compiled_merge_is_the_python_one(limits, monkeypatch):
    made = lessons(1_500, slots=30)
    counts = counted(made[:1_400])
    monkeypatch.setattr(user_counts, "_RECENT_ENTRIES", 10**9)
    for each, sign in [(each, -1) for each in made[:400]] + [(each, +1) for each in made[1_400:]]:
        counts.count(each, sign)
    counts.settle()
    runs, found = [run.entries for run in counts.index.runs[Label.SPAM]], []
    for merge in entries.merge, kernels.references[entries.merge]:
        into = np.zeros(sum(map(len, runs)), np.int64)
        found.append(into[: merge(*runs, limits, into)].tolist())
    assert found[0] == found[1] != []


@pytest.mark.parametrize("pick", [PICK, kernels.references.get(PICK, PICK)], ids=["in use", "python"])
def test_features_are_picked_by_their_evidence_for_spam(pick):
    assert pick(np.array([0.1, -9, 6, 0, 0.1, 1, 1]), 4).tolist() == [2, 5]
    assert pick(np.array([1.0, 1, 1, 1]), 2).tolist() == [0, 2]
    assert pick(np.array([-1.0, 0]), 4).tolist() == pick(np.empty(0), 4).tolist() == []


def test_a_roster_that_is_filled_during_feedback_ends_with_the_lessons_that_stand(monkeypatch):
    store, made, slots = ScratchStore(), lessons(900, slots=30), np.arange(30, dtype=np.uint32)
    add(store, made[:800])
    lessons_of, turns = store.lessons_of, iter(range(3))

    def while_others_teach(user):
        read, turn = list(lessons_of(user)), next(turns)
        store.swap(
            [(each, None) for each in made[turn:90:3]] + [(None, each) for each in made[800 + turn :: 3]]
        )
        return read

    monkeypatch.setattr(store, "lessons_of", while_others_teach)
    roster = Roster()
    assert len(list(roster.fill(store, store.census().position))) == 190
    counts, rest = roster.counts, sum_of([each for each in made[90:] if each.user != "ben"], slots)
    assert plain(counts.without(counts.numbers["ben"], slots, sum_of(made[90:], slots))) == plain(rest)
