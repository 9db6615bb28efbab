"""DNS lists, rules and traps with real Postfix, a real name server and rbldnsd."""

import json
import smtplib

import pytest

from tests.support.daemon import Daemon
from tests.support.dns import Dnsmasq
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.postfix import Postfix
from tests.support.rbldnsd import rbldnsd
from tests.support.samples import sample

KEY = "k7w2m9x4q8z3v6t1r5y0p2s8dd"
LISTED, REFUSED, CLEAN = "192.0.2.66", "192.0.2.67", "192.0.2.1"
ZONES = {
    f"{KEY}.bl.example:ip4set": [":127.0.0.2:", "127.0.0.2", LISTED, f"{REFUSED} :127.255.255.254:"],
    "dbl.example:dnset": [":127.0.1.2:", "test", "evil.example"],
    "closed.example:ip4set": [":127.0.0.2:", "127.0.0.0/8", "192.0.2.0/24"],
}
LISTS = [
    {"zone": f"{KEY}.bl.example", "weight": 9},
    {"zone": "dbl.example", "kind": "domain", "weight": 7},
    {"zone": "closed.example", "weight": 9},
]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    sections = {
        "blocklist": LISTS,
        "rule": [{"name": "gift cards", "body": "gift card", "verdict": "reject"}],
        "senders": {"spam_traps": ["trap@example.org"]},
        "server": {"workers": 2},
    }
    with (
        rbldnsd(ZONES) as port,
        Dnsmasq(forwards={zone.partition(":")[0]: port for zone in ZONES}) as dns,
        Daemon(tmp_path_factory.mktemp("blocklists"), milter={}, dns=dns.settings, **sections) as daemon,
    ):
        yield daemon


@pytest.fixture(scope="module")
def deliver(daemon):
    ports, main = {11332: daemon.ports["milter"]}, "\nsmtpd_authorized_xclient_hosts = 127.0.0.1"
    main += "\nsmtpd_relay_restrictions = permit_auth_destination, reject\nrelay_domains = example.org"
    with NextHop() as hop, Postfix(hop.port, snippets=["milter"], ports=ports, main=main) as postfix:

        def deliver(message, client, recipient="alice@example.org"):
            before = len(hop.delivered)
            with smtplib.SMTP("127.0.0.1", postfix.port, "client.example.com", timeout=120) as smtp:
                smtp.ehlo()
                assert smtp.docmd("XCLIENT", f"ADDR={client} NAME=[UNAVAILABLE]")[0] == 220
                smtp.ehlo()
                smtp.sendmail("bob@example.com", [recipient], message)
            wait_until(lambda: len(hop.delivered) > before, "the delivery")
            return hop.delivered[-1]

        yield deliver


def test_with_no_lessons_only_listed_clients_and_links_are_flagged(deliver):
    def outcome(message, client):
        delivery = deliver(message, client)
        assert KEY.encode() not in delivery.data
        return delivery.header("X-Spam-Flag") == ["YES"], delivery.header("X-Spamd-Reason")[0]

    assert outcome(sample("ham", 1), LISTED) == (True, "checks")
    assert outcome(sample("ham", 2) + b"http://www.evil.example/\r\n", CLEAN) == (True, "checks")
    assert outcome(sample("ham", 3), CLEAN) == outcome(sample("ham", 4), REFUSED) == (False, "model")


def test_a_rule_has_postfix_refuse_the_message(deliver):
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        deliver(sample("ham", 5) + b"Buy a gift card\r\n", CLEAN)
    assert refusal.value.smtp_code // 100 == 5


def test_a_mark_on_delivered_mail_is_counted(daemon, deliver):
    def listed_spam():
        rows = map(json.loads, daemon.run("checks", "--json").stdout.splitlines())
        return next(row["spam_found"] for row in rows if row["name"] == "*.bl.example")

    delivered = deliver(sample("spam", 6), LISTED).data
    assert daemon.run("learn", "--spam", "-", input=delivered).returncode == 0
    wait_until(lambda: listed_spam() == 1, "the mark to be counted")
    assert "1 of 1" in daemon.run("checks").stdout


def test_mail_to_a_trap_becomes_a_lesson_that_waits_for_approval(daemon, deliver):
    deliver(sample("spam", 7), CLEAN, "trap@example.org")
    wait_until(lambda: "spam-traps" in daemon.run("lessons", "--held").stdout, "the lesson")
    assert daemon.run("approve", "--user", "spam-traps").returncode == 0
    assert "spam-traps" not in daemon.run("lessons", "--held").stdout


def test_a_list_that_names_everything_is_reported_and_no_key_is(daemon):
    wait_until(lambda: "a DNS list is left out" in daemon.log(), "the probe")
    assert daemon.metric("spamd_blocklist_left_out", list="closed.example") == 1
    assert daemon.metric("spamd_blocklist_left_out") == 1
    doctor = daemon.run("doctor").stdout
    assert "closed.example is left out" in doctor and "*.bl.example passes" in doctor
    assert KEY not in doctor + daemon.log() + daemon.request("GET", "/metrics")[1]
