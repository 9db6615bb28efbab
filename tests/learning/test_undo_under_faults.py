"""Undo stays exact when a daemon expires lessons beside it, and when nodes' clocks differ."""

import time

import pytest

from spamd.config.schema import ExpirySettings, ModelSettings, Settings
from spamd.core import Label, Origin
from spamd.filter import Filter
from spamd.learning.history import Selection, record_of
from spamd.mail.reader import read_mail
from tests.support.lessons import add, ledger, lesson
from tests.support.samples import sample
from tests.support.stores import store_maker

CAP = 100
SETTINGS = Settings(
    expiry=ExpirySettings(max_lessons=CAP, keep_lessons=10, max_age_days=30),
    model=ModelSettings(min_lessons=10),
)


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def make_store(request, tmp_path_factory):
    with store_maker(request.param, tmp_path_factory.mktemp("store")) as make:
        yield make


@pytest.fixture
def site(make_store):
    with make_store() as store:
        store.batch_size = 20
        yield Filter(store, SETTINGS, only_for=())


def teach(site, numbers, batch=""):
    swaps = [(None, lesson(number, time=time.time())) for number in numbers]
    assert all(site.store.swap(swaps, [record_of(swap, Origin("learn", batch)) for swap in swaps]))


def undo(site, batch, own_batch="undoing"):
    """With a daemon that expires at every moment when it could."""
    fates = []
    for _, fate in site.history.undo(site.history.plan_undo(Selection(batch=batch)), own_batch):
        fates.append(fate)
        sum(site.expire())
    return fates


@pytest.mark.parametrize("imported", [60, 260])
def test_undoing_an_import_brings_back_what_a_daemon_expired_to_make_room_for_it(site, imported):
    teach(site, range(CAP))
    before = ledger(site.store)
    for first in range(1_000, 1_000 + imported, 20):
        teach(site, range(first, first + 20), "import")
        assert sum(site.expire("import" if first == 1_020 else "")) == 20
    after = ledger(site.store)

    assert undo(site, "import") == ["undone"] * 2 * imported
    assert ledger(site.store) == before
    assert undo(site, "import") == []
    undo(site, "undoing", "redoing")
    assert ledger(site.store) == after


def test_what_expired_for_later_lessons_stays_expired(site):
    teach(site, range(CAP))
    teach(site, range(1_000, 1_010), "import")
    teach(site, range(2_000, 2_005))
    assert sum(site.expire()) == 15
    assert undo(site, "import") == ["undone"] * 20
    assert site.store.census().lessons == (0, CAP)


def test_what_expired_for_its_age_stays_expired(site):
    add(site.store, [lesson(number) for number in range(5)])
    teach(site, range(1_000, 1_020), "import")
    assert sum(site.expire()) == 5
    assert undo(site, "import") == ["undone"] * 20
    assert not ledger(site.store)


def test_changes_are_undone_in_the_stores_order_though_one_nodes_clock_is_ahead(site, monkeypatch):
    mail, clock = read_mail(sample("ham")), time.time
    for label, ahead in (Label.HAM, 30), (None, 0), (Label.SPAM, 0):
        monkeypatch.setattr(time, "time", lambda ahead=ahead: clock() + ahead)
        site.teach(site.feedback(mail, label, origin=Origin("learn", "all")))
    assert [event.label for event in site.history.events()] == [Label.HAM, None, Label.SPAM]
    assert undo(site, "all") == ["undone"] * 3
    assert not ledger(site.store)
