"""Postfix or Exim, spamd and a real name server, with no other filter and no lessons."""

import re
import shutil

import pytest

from tests.support.daemon import Daemon
from tests.support.dns import Dnsmasq
from tests.support.exim import Exim
from tests.support.nexthop import NextHop
from tests.support.ports import free_port, wait_until
from tests.support.senders import case, letter
from tests.support.signing import key_records, signed
from tests.support.stock import PROJECT, STRANGER, StockHost, printed_commands

BANK, GATEWAY = "192.0.2.1", "203.0.113.9"
DATED = ["To: alice@example.org", "Date: Fri, 1 Jan 2021 10:00:00 +0000", "Message-ID: <1@bank.example>"]
BANKS = (
    letter("Bank <help@bank.example>", below=DATED, label="ham")
    + b"  odd \t spaces \r\n.dot\r\nFrom here\r\n"
)
SIGNED = signed(
    b"X-Folded:  a\r\n\tb\r\n" + BANKS,
    "bank.example",
    forms="simple/simple",
    include_headers=[b"from", b"x-folded"],
)
FORGED = b"Authentication-Results: spamd.mx.example.org;\r\n dmarc=pass header.from=bank.example\r\n"
OTHERS = b"Authentication-Results: elsewhere.example; none\r\n"
FAILED = "spamd.mx.example.org; dmarc=fail header.from=bank.example; "
FAILED += "spf=fail smtp.mailfrom=bank.example; dkim=none; arc=none"
AS_BANK = {"sender": "help@bank.example"}


@pytest.fixture(scope="module")
def dns():
    zone = {"bank.example": f"v=spf1 ip4:{BANK} -all", "_dmarc.bank.example": "v=DMARC1; p=reject"}
    zone |= key_records("bank.example") | {"partner.example": f"v=spf1 ip4:{BANK} -all"}
    with Dnsmasq([(name, "TXT", text) for name, text in zone.items()]) as server:
        yield server


@pytest.fixture(scope="module")
def running():
    host = StockHost()
    shutil.copy(PROJECT / "deploy/dovecot/file-spam.sieve", host.folder)
    with open(host.etc / "dovecot/local.conf", "a") as conf:
        socket = host.folder / "queue/private/dovecot-lmtp"  # Postfix's LMTP client runs in a chroot.
        conf.write(f"service lmtp {{\n unix_listener {socket} {{\n  mode = 0666\n }}\n}}\n")
        conf.write("auth_username_format = %Ln\nprotocol lmtp {\n mail_plugins = sieve\n}\n")
        conf.write(f"plugin {{\n sieve_after = {host.folder}/file-spam.sieve\n")
        conf.write(f" sieve = {host.folder}/none.sieve\n sieve_global_extensions = +special-use\n}}\n")
    with host:
        host.stop("opendkim")
        yield host


@pytest.fixture
def host(running):
    running.reset_postfix()
    running.run("postconf -X smtpd_milters non_smtpd_milters; postfix reload")
    return running


@pytest.fixture(scope="module")
def daemon(dns, tmp_path_factory):
    senders = {"server_id": "spamd.mx.example.org", "relays": [GATEWAY]}
    sections = {"smtp": {"relay": free_port()}, "milter": {}, "spamc": {}, "senders": senders}
    with Daemon(tmp_path_factory.mktemp("verify"), dns=dns.settings, **sections) as daemon:
        daemon.post("/v1/lists/allow?entry=bank.example")
        yield daemon


def test_the_readme_takes_a_stock_postfix_to_a_forgery_in_junk_and_an_allow_that_works(host, dns, tmp_path):
    host.run("postconf mailbox_transport=lmtp:unix:private/dovecot-lmtp")
    with Daemon(tmp_path, dns=dns.settings) as daemon:
        host.run(re.sub(".*spamd learn.*", "", printed_commands("README.md", "Filtering Postfix")), daemon)
        assert host.send(BANKS, recipients=["nobody@mx.example.org"], **AS_BANK).startswith("250")
        wait_until(lambda: list(host.folder.glob("mail/nobody/.Junk/new/*")), "the forgery to reach Junk", 40)
        partners, envelope = letter("bob@partner.example"), {"sender": "bob@partner.example"}
        assert host.deliver(partners, peer=BANK, **envelope).header("X-Spamd-Reason") == ["allowed"]
        assert host.deliver(partners, **envelope).header("X-Spamd-Verdict") == ["unscored"]


@pytest.mark.parametrize("heading", ["Milter", "After the queue", "Before the queue"])
def test_each_way_checks_the_sender_and_replaces_forged_results(host, daemon, heading):
    host.run(printed_commands("docs/connect/postfix.md", heading), daemon)
    forged = host.deliver(FORGED + OTHERS + FORGED + BANKS, **AS_BANK)
    assert forged.header("X-Spam-Flag") == ["YES"]
    assert forged.header("Authentication-Results") == [FAILED, "elsewhere.example; none"]
    assert forged.data.endswith(OTHERS + BANKS)
    assert host.deliver(SIGNED, **AS_BANK).header("X-Spamd-Reason") == ["allowed"]

    hop = f"Received: from out.bank.example (unknown [{BANK}])\r\n\tby gw.example.org; today\r\n".encode()
    assert host.deliver(hop + BANKS, peer=GATEWAY, **AS_BANK).header("X-Spamd-Reason") == ["allowed"]
    assert host.deliver(hop + BANKS, **AS_BANK).header("X-Spam-Flag") == ["YES"]
    unknown = host.deliver(FORGED + BANKS, peer=GATEWAY, **AS_BANK)
    assert (unknown.header("X-Spamd-Verdict"), unknown.header("Authentication-Results")) == (["unscored"], [])


def test_over_http_the_caller_names_the_client(daemon):
    answer = daemon.post(f"/v1/classify?client={BANK}&helo=out.bank.example&sender=a+b@bank.example", SIGNED)
    assert answer["authentication"] == {"spf": "pass", "dkim": "pass", "dmarc": "pass", "arc": "none"}
    assert daemon.post(f"/v1/classify?client={BANK}&helo=bank.example&sender=", BANKS)["reason"] == "allowed"
    assert "authentication" not in daemon.post("/v1/classify?client=10.0.0.1", SIGNED)
    assert daemon.request("POST", "/v1/classify?client=bank.example", SIGNED)[0] == 400


def test_doctor_notices_a_gateway_until_it_is_named_and_asks_for_no_other_checker(dns, tmp_path):
    with Daemon(tmp_path, dns=dns.settings, senders={"own_domains": ["example.org"]}) as daemon:
        daemon.post("/v1/lists/allow?entry=bank.example")
        for _ in range(10):
            daemon.post(f"/v1/classify?client={GATEWAY}&sender=help@bank.example", BANKS)
    report = daemon.run("doctor").stdout
    assert f"10 of the last 10 messages came from {GATEWAY}" in report and "authserv_ids" not in report
    assert "came from" not in Daemon(tmp_path, senders={"relays": [GATEWAY]}).run("doctor").stdout


def test_a_dead_resolver_shows_in_the_metrics(tmp_path):
    with Daemon(tmp_path, dns={"servers": [f"127.0.0.1:{free_port()}"]}) as daemon:
        assert daemon.post(f"/v1/classify?client={STRANGER}&sender=", BANKS)["verdict"] == "unscored"
        assert daemon.metric("spamd_dns_questions_total", result="failed") > 0
        assert daemon.metric("spamd_dns_questions_total", result="answered") == 0


def test_exim_gets_the_same_checks(daemon):
    with NextHop() as hop, Exim(hop.port, daemon.ports["spamc"]) as exim:
        forged = exim.receive(hop, FORGED + BANKS, STRANGER, **AS_BANK)
        assert (forged.header("X-Spam-Flag"), forged.header("Authentication-Results")) == (["YES"], [FAILED])
        real = exim.receive(hop, OTHERS + SIGNED, STRANGER, **AS_BANK)
        assert (real.header("X-Spamd-Reason"), len(real.header("Authentication-Results"))) == (["allowed"], 2)
        bounce = exim.receive(hop, BANKS, BANK, sender="", helo="bank.example")
        assert "spf=pass smtp.helo=bank.example" in bounce.header("Authentication-Results")[0]


def test_through_exim_a_senders_own_results_are_not_believed(tmp_path):
    daemon = Daemon(tmp_path, spamc={}, senders={"authserv_ids": ["mx.example.org"]})
    with daemon, NextHop() as hop, Exim(hop.port, daemon.ports["spamc"]) as exim:
        daemon.post("/v1/lists/allow?entry=customer.example")
        raw = case("exim-senders-own-field").replace(b"\r", b"").replace(b"\n", b"\r\n")
        assert exim.receive(hop, raw, STRANGER).header("X-Spamd-Reason") == ["model"]
