"""The SMTP proxy passes on a copy for each verdict, and tells the service what became of each."""

import pytest

from tests.support.samples import sample

HAM, SPAM = sample("ham"), sample("spam")
ANN, BOB, POSTMASTER = (f"{name}@example.org" for name in ("ann", "bob", "postmaster"))
SIGNED_IN = (
    b"Received: from laptop (unknown [192.0.2.1])\r\n\t(Authenticated sender: sender0@deals.example)\r\n"
    b"\tby mx.example.org (Postfix) with ESMTPSA id 9F4A;\r\n\tFri, 1 Jan 2021\r\n"
)


@pytest.fixture(autouse=True)
def finished(proxy, filter, monkeypatch):
    """For each message, each recipient's verdict and fate."""
    proxy.configure(senders={"exempt_recipients": ("postmaster@",)}, policy={"reject_threshold": 0.9})
    told = []

    def note(scan, fates, _):
        told.append([(each.kind, fate) for each, fate in zip(scan.by_recipient, fates, strict=True)])

    monkeypatch.setattr(filter.mail, "finished", note)
    return told


def copies(hop):
    return [(each.recipients, each.header("X-Spamd-Verdict")) for each in hop.delivered]


def test_those_who_are_judged_alike_share_a_copy(proxy, next_hop, finished):
    assert proxy.send(SPAM, [ANN, POSTMASTER, BOB]).startswith("250")
    assert copies(next_hop) == [([ANN, BOB], ["spam"]), ([POSTMASTER], ["ham"])]
    assert proxy.send(SPAM, [ANN, BOB]).startswith("550")
    assert finished == [
        [("spam", "delivered"), ("ham", "delivered"), ("spam", "delivered")],
        [("spam", "rejected")] * 2,
    ]


@pytest.mark.parametrize(("failing", "taken"), [("postmaster", [([ANN], ["spam"])]), ("ann", [])])
def test_the_client_keeps_the_message_unless_every_copy_was_taken(proxy, finished, failing, taken):
    hop = proxy.relay_to(lmtp=True)
    hop.answer("END", "452 4.3.1 Disk full", when=failing)
    assert proxy.send(SPAM, [ANN, POSTMASTER]) == "452 4.3.1 Disk full"
    assert copies(hop) == taken
    assert finished == [[("spam", "delivered" if taken else "deferred"), ("ham", "deferred")]]


def test_the_service_hears_of_a_message_that_was_too_large(proxy, next_hop, finished):
    proxy.configure(limits={"max_message_bytes": 1_000})
    assert proxy.send(HAM * 10, [ANN]).startswith("552")
    assert finished == [[("unscored", "rejected")]]


@pytest.mark.parametrize(
    ("sender", "colleague", "verdict"),
    [("cat@example.org", ANN, ["spam"]), ("cat@gmail.com", "ann@gmail.com", [])],
)
def test_without_own_domains_the_senders_domain_is_the_sites(proxy, next_hop, sender, colleague, verdict):
    client = proxy.connect()
    client.say("XFORWARD ADDR=192.0.2.1 IDENT=9F4A")
    client.send(SIGNED_IN + SPAM, [colleague], sender)
    assert copies(next_hop) == [([colleague], verdict)]


def test_a_login_proves_its_own_address_to_a_colleagues_allow_list(proxy, next_hop, trained):
    proxy.configure(senders={"own_domains": ("example.org",)})
    trained.lists.add("sender0@deals.example", "allow", ANN)
    for header in (SIGNED_IN, SIGNED_IN.replace(b"sender0@", b"mallory@")):
        client = proxy.connect()
        client.say("XFORWARD ADDR=192.0.2.1 IDENT=9F4A")
        client.send(header + SPAM, [ANN])
    assert copies(next_hop) == [([ANN], ["ham"]), ([ANN], ["spam"])]
