"""Whose lessons go when there are too many."""

import itertools
from collections import Counter

import pytest

from spamd.config.schema import ExpirySettings, Settings
from spamd.core import SITE
from spamd.learning.expiry import Holdings, expire
from spamd.store.sqlite import ScratchStore
from tests.support.lessons import add, lesson

DAY = 86_400
CAPPED = Settings(expiry=ExpirySettings(max_lessons=200, max_age_days=0))


def store_with(held):
    """Each user's lessons are newer than those of the user before."""
    store, numbers = ScratchStore(), itertools.count()
    add(store, [lesson(next(numbers), user=user) for user, count in held.items() for _ in range(count)])
    return store


def left(store):
    return Counter(each.user for page in store.pages() for each in page)


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        ({SITE: 150, "ann": 20, "flood": 500}, {SITE: 150, "ann": 20, "flood": 30}),
        ({"ann": 150, "ben": 10, "flood": 500}, {"ann": 95, "ben": 10, "flood": 95}),
        ({SITE: 200, "ann": 1, "flood": 500}, {SITE: 197, "ann": 1, "flood": 2}),
        ({"ann": 2, SITE: 500}, {"ann": 2, SITE: 198}),
        ({"only": 500}, {"only": 200}),
        ({"trusted": 150, "flood": 500}, {"trusted": 150, "flood": 50}),
    ],
)
def test_expiry_takes_from_whoever_holds_more_than_their_share(held, expected):
    store = store_with(held)
    sum(expire(store, CAPPED, holdings=Holdings(store, frozenset({"trusted"}))))
    assert left(store) == expected


def test_workers_that_take_turns_forget_each_users_oldest_and_no_more():
    store = store_with({"ann": 50, "flood": 160})
    workers = [Holdings(store), Holdings(store)]
    for number in range(210, 220):
        add(store, [lesson(number, user="flood")])
        for holdings in workers if number % 2 else workers[::-1]:
            sum(expire(store, CAPPED, holdings=holdings))
    assert sorted(int(each.identity, 16) for each in store.lessons_of("flood")) == list(range(70, 220))
    assert left(store)["ann"] == 50


def test_a_flood_does_not_take_an_idle_sites_floor_but_its_own_lessons_age():
    store = store_with({SITE: 80})
    add(store, [lesson(number, user="flood", time=1_800_000_000 + number * DAY) for number in range(100)])
    settings = Settings(expiry=ExpirySettings(max_age_days=90, keep_lessons=60))
    sum(expire(store, settings, now=1_800_000_000 + 100 * DAY))
    assert left(store) == {SITE: 60, "flood": 90}
