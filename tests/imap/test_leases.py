from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from spamd.config.schema import Settings
from spamd.filter import Filter
from spamd.service import watches
from spamd.service.watches import LEASE_SECONDS, WatchOperations
from tests.support.stores import store_maker


@pytest.fixture(params=["memory", "fakeredis"])
def workers(request, tmp_path):
    with store_maker(request.param, tmp_path) as make, make() as store, ThreadPoolExecutor(1) as thread:
        yield [WatchOperations(Filter(store, Settings()), thread) for _ in range(2)]


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_000.0, monotonic=lambda: clock.now, time=lambda: clock.now)
    monkeypatch.setattr(watches, "time", clock)
    return clock


async def test_an_account_passes_to_another_worker_only_after_its_own_has_stopped(workers, clock):
    first, second = workers
    holders = []
    for seconds in range(60):
        clock.now += 1
        if seconds < 30 or seconds > 50:
            await first.renew(["ann"])
        await second.renew(["ann", "bob"])
        holders.append((first.holds("ann"), second.holds("ann")))
    assert holders[:30] == [(True, False)] * 30
    assert set(holders[31 + int(LEASE_SECONDS) :]) == {(False, True)}
    assert (True, True) not in holders
    assert second.holds("bob")


async def test_a_worker_that_stops_or_drops_an_account_hands_it_over_at_once(workers, clock):
    first, second = workers
    await first.renew(["ann", "bob"])
    await first.renew(["bob"])
    await second.renew(["ann", "bob"])
    assert (second.holds("ann"), second.holds("bob")) == (True, False)
    await first.give_up()
    await second.renew(["ann", "bob"])
    assert second.holds("bob")
