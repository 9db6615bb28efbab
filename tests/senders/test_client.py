import pytest

from spamd.config.addresses import Networks
from spamd.core import Arrival
from spamd.senders.client import outside_client, read_hop

RELAYS = Networks.parse("203.0.113.0/24")


def client_of(peer, *hops, **more):
    fields = [(b"received", f"from {hop} by mx.example.org with ESMTP".encode()) for hop in hops]
    client = outside_client(Arrival(peer, "Helo.Example.", **more), fields, RELAYS)
    return client and (str(client.address), client.helo)


@pytest.mark.parametrize(
    "peer", ["", "127.0.0.1", "10.1.2.3", "172.31.0.1", "169.254.0.1", "fd00::1", "fe80::1"]
)
def test_an_inside_or_unknown_peer_is_no_client_whatever_the_header_says(peer):
    assert client_of(peer, "a.example (a.example [192.0.2.1])") is None


@pytest.mark.parametrize("peer", ["192.0.2.1", "100.64.0.1", "172.32.0.1", "2001:db8::1"])
def test_an_outside_peer_is_the_client_unless_it_sends_the_sites_own_mail(peer):
    assert client_of(peer, "a.example (a.example [198.51.100.1])") == (peer, "helo.example")
    assert client_of(peer, direction="outbound") is None


def test_behind_relays_the_client_is_the_first_hop_that_is_none_of_them():
    hops = ["gw (gw [203.0.113.1])", "localhost (localhost [127.0.0.1])", "backup (backup [203.0.113.2])"]
    hops += ["a.example (unknown [192.0.2.1])", "forged (forged [198.51.100.1])"]
    assert client_of("203.0.113.1", *hops) == ("192.0.2.1", "a.example")


@pytest.mark.parametrize("hop", ["pc (pc [10.0.0.5])", "root", "odd (odd [999.0.0.1])"])
def test_nothing_is_believed_below_a_hop_that_is_inside_or_cannot_be_read(hop):
    assert client_of("203.0.113.1", hop, "forged (forged [198.51.100.1])") is None
    assert client_of("203.0.113.1") is None


@pytest.mark.parametrize("form", ["{} (unknown [192.0.2.1])", "[192.0.2.1] (helo={})"])
def test_a_client_behind_a_relay_cannot_hide_behind_a_helo_so_long_that_the_line_is_broken(form):
    for length in 300, *range(940, 990), 1500:
        hop = form.format("[10.0.0.1]" + "a" * length)
        assert client_of("203.0.113.1", f"{hop[:983]} {hop[983:]}")[0] == "192.0.2.1"


@pytest.mark.parametrize(
    "form",
    [
        "{helo} (name.example [{ip}])",
        "{helo} (user@name.example [{ip}] (may be forged))",
        "{helo} ([{ip}]:4711)",
        "{helo} ({ip})",
        "name.example ([{ip}] helo={helo})",
        "[{ip}] (helo={helo})",
        "[{ip}] (port=4711 helo={helo})",
        "unknown (HELO {helo}) ({ip})",
    ],
)
@pytest.mark.parametrize("helo", ["a.example", "[198.51.100.1]"])
@pytest.mark.parametrize("ip", ["192.0.2.1", "2001:db8::1"])
def test_a_helo_is_never_taken_for_the_address(form, helo, ip):
    hop = read_hop(f"from {form.format(helo=helo, ip=ip)} by mx.example.org".encode())
    assert (str(hop.address), hop.helo) == (ip, helo)
