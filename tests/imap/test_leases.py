from types import SimpleNamespace

import pytest

from spamd.imap.watch import leases
from spamd.imap.watch.leases import LEASE_SECONDS, Leases
from tests.support.stores import store_maker


@pytest.fixture(params=["memory", "fakeredis"])
def store(request, tmp_path):
    with store_maker(request.param, tmp_path) as make, make() as opened:
        yield opened


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_000.0, monotonic=lambda: clock.now, time=lambda: clock.now)
    monkeypatch.setattr(leases, "time", clock)
    return clock


def test_an_account_passes_to_another_worker_only_after_its_own_has_stopped(store, clock):
    first, second = Leases(), Leases()
    holders = []
    for seconds in range(60):
        clock.now += 1
        if seconds < 30 or seconds > 50:
            first.renew(store, ["ann"])
        second.renew(store, ["ann", "bob"])
        holders.append((first.holds("ann"), second.holds("ann")))
    assert holders[:30] == [(True, False)] * 30
    assert set(holders[31 + int(LEASE_SECONDS) :]) == {(False, True)}
    assert (True, True) not in holders
    assert second.holds("bob")


def test_a_worker_that_stops_or_drops_an_account_hands_it_over_at_once(store, clock):
    first, second = Leases(), Leases()
    first.renew(store, ["ann", "bob"])
    first.renew(store, ["bob"])
    second.renew(store, ["ann", "bob"])
    assert (second.holds("ann"), second.holds("bob")) == (True, False)
    first.give_up(store)
    second.renew(store, ["ann", "bob"])
    assert second.holds("bob")
