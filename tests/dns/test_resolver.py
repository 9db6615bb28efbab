import asyncio

import pytest

from spamd.config.dns import DnsSettings, NameServer
from spamd.dns import resolver as resolving
from spamd.dns.answer import FAILED, NO_SUCH_NAME, Answer
from spamd.dns.lookups import Lookups
from spamd.dns.resolver import Resolver
from tests.support import dns
from tests.support.ports import free_port


@pytest.fixture
def server():
    with dns.NameServer() as server:
        yield server.add("good.example", "A", "192.0.2.1")


GOOD = Answer(("192.0.2.1",))


def resolver_of(*servers, seconds=15):
    return Resolver(DnsSettings(tuple(NameServer("127.0.0.1", each.port) for each in servers), seconds))


async def test_a_real_server_is_understood():
    records = [("a.example", "TXT", "x" * 400), ("a.example", "MX", "MX.a.example")]
    with dns.Dnsmasq(records) as server:
        lookups = Lookups(resolver_of(server))
        assert await lookups.ask("A.example.", "TXT") == Answer(("x" * 400,))
        assert await lookups.ask("a.example", "MX") == Answer(("mx.a.example",))
        assert await lookups.ask("a.example", "A") == Answer()
        assert await lookups.ask("b.example", "A") == NO_SUCH_NAME


async def test_messages_share_a_look_up_and_then_its_answer(server):
    resolver = resolver_of(server)
    for _ in range(2):
        asking = [Lookups(resolver).ask_all(["good.example", "none.example"], "A") for _ in range(5)]
        assert await asyncio.gather(*asking) == [[GOOD, NO_SUCH_NAME]] * 5
    assert len(server.asked) == 2


async def test_answers_of_both_kinds_are_kept_no_longer_than_their_ttl(server):
    server.ttl, resolver = 0, resolver_of(server)
    for _ in range(2):
        lookups = Lookups(resolver)
        for _ in range(2):
            assert await lookups.ask_all(["good.example", "none.example"], "A") == [GOOD, NO_SUCH_NAME]
    assert len(server.asked) == 4


async def test_an_answer_too_long_for_udp_comes_over_tcp(server):
    server.add("long.example", "TXT", "x" * 5000)
    assert await Lookups(resolver_of(server)).ask("long.example", "TXT") == Answer(("x" * 5000,))


@pytest.mark.parametrize("fault", ["silent", "servfail", "refused", "garbage", "wrong-id"])
async def test_a_fault_is_no_answer_and_is_not_asked_about_again_at_once(server, fault):
    server.faults[""], resolver = fault, resolver_of(server, seconds=0.2)
    assert await resolver.look_up(("good.example", "A")) == FAILED
    assert Lookups(resolver).cached("good.example", "A") == FAILED


async def test_the_next_server_answers_for_a_dead_one(server):
    dead = NameServer("127.0.0.1", free_port())
    assert await Lookups(resolver_of(dead, server)).ask("good.example", "A") == GOOD


async def test_once_its_time_is_up_a_message_asks_nothing_more(server):
    server.faults["slow.example"], lookups = "silent", Lookups(resolver_of(server, seconds=0.2))
    assert await lookups.ask("slow.example", "A") == FAILED
    await asyncio.sleep(0.01)
    assert await lookups.ask("good.example", "A") == FAILED
    assert ("good.example", "A") not in server.asked


async def test_a_slow_zone_cannot_crowd_out_other_look_ups(server, monkeypatch):
    monkeypatch.setattr(resolving, "MAX_UNDER_WAY", 10)
    server.faults["slow.example"], resolver = "silent", resolver_of(server)
    tasks = [resolver.look_up((f"{number}.slow.example", "A")) for number in range(30)]
    assert await Lookups(resolver).ask("good.example", "A") == GOOD
    assert sum(not task.done() for task in tasks) == 9


async def test_the_cache_is_bounded(server, monkeypatch):
    monkeypatch.setattr(resolving, "CACHE_BYTES", 10_000)
    resolver, names = resolver_of(server), [f"{number}.example" for number in range(40)]
    await Lookups(resolver).ask_all(names, "A")
    assert sum(bool(resolver.cached((name, "A"))) for name in names) == 11


@pytest.mark.parametrize(
    "name", ["", "a..example", "x" * 64 + ".example", "x." * 130 + "example", "é.example"]
)
async def test_what_cannot_be_a_name_is_not_asked(server, name):
    assert await Lookups(resolver_of(server)).ask(name, "A") == NO_SUCH_NAME
    assert server.asked == []


def test_a_resolver_outlives_the_loops_of_a_command(server):
    resolver = resolver_of(server)

    async def only_start():
        Lookups(resolver).start("good.example", "A")

    asyncio.run(only_start())
    assert asyncio.run(Lookups(resolver).ask("good.example", "A")) == GOOD


def test_tests_never_reach_the_machines_resolver():
    assert Resolver(DnsSettings()).servers == []


def test_without_servers_in_the_settings_the_systems_are_asked(tmp_path, monkeypatch):
    (tmp_path / "resolv.conf").write_text("search example.org\nnameserver 127.0.0.53\n")
    monkeypatch.setenv("SPAMD_RESOLV_CONF", str(tmp_path / "resolv.conf"))
    assert Resolver(DnsSettings()).servers == [NameServer("127.0.0.53", 53)]
