"""What spamd's own checks of a sender do to a verdict."""

from dataclasses import replace

import pytest

from spamd.config.dns import DnsSettings
from spamd.config.dns import NameServer as Server
from spamd.config.schema import PolicySettings, SenderSettings
from spamd.core import Arrival
from spamd.mail.reader import read_mail
from tests.support.dns import NameServer
from tests.support.learner import Learner
from tests.support.senders import ANN, letter
from tests.support.signing import key_records, sealed, signed

BANK, STRANGER, LIST = "192.0.2.1", "198.51.100.66", "203.0.113.5"
BANKS = letter("Bank <help@bank.example>", label="ham")
POSTED = signed(BANKS, "bank.example") + b"-- the list's footer\r\n"
BY_LIST = {"peer": LIST, "sender": "bounces@list.example"}


@pytest.fixture
def dns():
    with NameServer() as server:
        server.add("bank.example", "TXT", f"v=spf1 ip4:{BANK} -all")
        server.add("list.example", "TXT", f"v=spf1 ip4:{LIST} -all")
        server.add("_dmarc.bank.example", "TXT", "v=DMARC1; p=reject")
        for name, record in key_records("bank.example", "list.example").items():
            server.add(name, "TXT", record)
        yield server


@pytest.fixture
def site(dns):
    def make(filter=None, seconds=15, policy=PolicySettings(), **senders):  # noqa: B008
        filter = filter or Learner().filter
        servers = DnsSettings((Server("127.0.0.1", dns.port),), seconds)
        settings = replace(filter.settings, dns=servers, senders=SenderSettings(**senders), policy=policy)
        filter.adopt(settings, filter.users)
        return filter

    return make


def judge(filter, raw, peer=STRANGER, sender="help@bank.example", helo="out.example"):
    return filter.classify(read_mail(raw), Arrival(peer, helo, sender, (ANN,)), lambda: [raw]).verdict


def summary(verdict):
    return verdict.kind, {
        finding.name
        for finding in verdict.findings
        if finding.sign and finding.sign.family == "authentication"
    }


def test_before_any_lesson_a_forgery_is_spam_and_a_pass_is_no_sign_of_ham(site):
    forged = judge(site(), BANKS)
    assert summary(forged) == ("spam", {"dmarc_reject", "spf_fail"})
    assert forged.as_json()["authentication"] == {
        "spf": "fail",
        "dkim": "none",
        "dmarc": "fail",
        "arc": "none",
    }
    assert summary(judge(site(), BANKS, BANK)) == ("unscored", set())


def test_an_allow_holds_for_the_real_sender_also_through_a_forwarder(site):
    (filter := site()).lists.add("bank.example", "allow")
    assert judge(filter, BANKS, BANK).reason == "allowed"
    assert judge(filter, BANKS, BANK, sender="", helo="bank.example").reason == "allowed"
    assert summary(judge(filter, signed(BANKS, "bank.example", "ed"))) == ("ham", set())
    assert judge(filter, BANKS).kind == "spam"


@pytest.mark.parametrize("top", [b"From: a@evil.example\r\n", b"List-Id: <talk.list.example>\r\n"])
def test_a_forger_gains_nothing_by_adding_a_field(site, top):
    assert judge(site(), top + BANKS, **BY_LIST).kind == "spam"


@pytest.mark.parametrize(("sender", "helo"), [("", ""), ("", "."), ("a@", "out.example"), ("a@.", "")])
def test_a_forger_gains_nothing_by_an_envelope_without_a_domain(site, sender, helo):
    assert summary(judge(site(), BANKS, sender=sender, helo=helo)) == ("spam", {"dmarc_reject"})
    assert (
        judge(site(own_domains=("bank.example",)), BANKS, sender=sender, helo=helo).reason == "impersonation"
    )


def test_mail_that_a_list_has_changed_is_not_flagged_for_that(site):
    posted = b"List-Id: Talk <talk.list.example>\r\n" + POSTED
    assert summary(judge(site(), posted, **BY_LIST)) == ("unscored", {"dmarc_list", "dkim_fail"})


def test_a_failure_alone_never_gets_mail_rejected(site, trained):
    strict = PolicySettings(reject_threshold=0.9)
    for filter in site(policy=strict), site(trained, policy=strict):
        assert judge(filter, POSTED).action == "deliver"


def test_an_excused_forwarder_causes_no_finding(site):
    (filter := site()).lists.add("list.example", "excuse", ANN)
    assert summary(judge(filter, POSTED, **BY_LIST)) == ("unscored", set())


def test_a_seal_counts_only_if_the_site_named_its_sealer_and_nothing_changed_since(site):
    raw = sealed(POSTED, "list.example", "dmarc=pass header.from=bank.example")
    (believing := site(arc_sealers=("list.example",))).lists.add("bank.example", "allow")
    assert judge(believing, raw, **BY_LIST).reason == "allowed"
    assert judge(believing, raw + b"Pay here.\r\n", **BY_LIST).kind == "spam"
    doubted = judge(site(), raw, **BY_LIST)
    assert (doubted.kind, doubted.verified.arc) == ("spam", "pass")
    failed_there = sealed(POSTED, "list.example", "dmarc=fail header.from=bank.example")
    assert judge(believing, failed_there, **BY_LIST).kind == "spam"


@pytest.mark.parametrize("fault", ["silent", "servfail", "garbage"])
def test_a_dns_fault_flags_nothing_not_even_the_sites_own_domain(site, dns, fault):
    dns.faults[""] = fault
    verdict = judge(site(seconds=0.2, own_domains=("bank.example",)), signed(BANKS, "bank.example"))
    assert (*summary(verdict), *verdict.verified[:3]) == ("unscored", set(), *["temperror"] * 3)


def test_a_forger_does_not_escape_by_making_their_own_zones_slow(site, dns):
    dns.faults |= {"slow.example": "silent", "in-addr.arpa": "silent"}
    dns.add("old.bank.example", "TXT", "v=spf1 ptr include:bank.example -all")
    raw = sealed(signed(BANKS, "slow.example"), "slow.example", "dmarc=pass")
    for sender in "a@slow.example", "a@old.bank.example":
        assert judge(site(seconds=3), raw, sender=sender).verified.dmarc == "fail"


def test_without_the_envelope_nothing_can_be_called_a_forgery(site):
    assert summary(judge(site(own_domains=("bank.example",)), BANKS, sender=None)) == ("unscored", set())


@pytest.mark.parametrize(
    ("peer", "senders"),
    [("10.0.0.1", {}), ("", {}), (STRANGER, {"verify": False}), (STRANGER, {"authserv_ids": ("mx",)})],
)
def test_no_sender_is_checked_without_an_outside_client_or_where_another_checker_does(
    site, dns, peer, senders
):
    assert judge(site(**senders), BANKS, peer).verified is None
    assert not [name for name, kind in dns.asked if kind == "TXT"]
