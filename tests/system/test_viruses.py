"""Virus scanning with a real clamd."""

import socket
from dataclasses import replace

import pytest

from spamd.cli.doctor.servers import examine_clamav
from spamd.config.addresses import Address
from spamd.config.attachments import ClamavSettings
from spamd.config.schema import LimitSettings, Settings
from spamd.core import Arrival
from spamd.filter import Filter
from spamd.scan.treatment import treatment_of
from spamd.store.sqlite import ScratchStore
from tests.support.attached import carrying, message, part, pdf, scanned, zipped
from tests.support.clamd import MARKER, STREAM_MAX_LENGTH, clamd
from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import free_port
from tests.support.smtpclient import Client, for_smtp

CLEAN, INFECTED = carrying("a.txt"), carrying("a.zip", zipped({"a.txt": MARKER}))


@pytest.fixture(scope="module")
def addresses(tmp_path_factory):
    with clamd(tmp_path_factory.mktemp("clamd")) as both:
        yield both


def settings_with(address, **keys):
    return replace(Settings(), clamav=ClamavSettings(Address.parse(address), **keys))


def verdict_on(raw, address, arrival=Arrival(), **keys):  # noqa: B008
    filter = Filter(ScratchStore(), settings_with(address, **keys))
    filter.catch_up()
    return filter.classify(scanned(raw), arrival, lambda: [raw]).verdict


@pytest.mark.parametrize("transport", [0, 1], ids=["tcp", "unix"])
def test_a_virus_is_rejected_and_clean_mail_is_left_alone(addresses, transport):
    infected, clean = (verdict_on(raw, addresses[transport]) for raw in (INFECTED, CLEAN))
    assert (infected.kind, infected.reason, infected.action) == ("spam", "virus", "reject")
    assert infected.cause == "ClamAV found Spamd.Test.UNOFFICIAL"
    assert (clean.action, clean.findings) == ("deliver", ())


@pytest.mark.parametrize(
    "start",
    [b"Odd: field\n" + b"Padding: %s\n" % (b"x" * 900) * 20, b"From kim Mon Jan  5 10:00:00 2026\n"],
    ids=["an unusual field", "an mbox line"],
)
def test_clamd_takes_it_for_mail_however_it_starts(addresses, start):
    assert verdict_on(start + INFECTED, addresses[0]).reason == "virus"


def test_a_virus_does_not_leave_the_site_either(addresses):
    outgoing = Arrival(recipients=("kim@elsewhere.example",), direction="outbound", login="ann")
    assert verdict_on(INFECTED, addresses[0], outgoing).action == "reject"


def test_an_outgoing_virus_is_flagged_for_a_front_that_cannot_refuse_it(addresses):
    verdict = verdict_on(INFECTED, addresses[0], Arrival(direction="outbound"))
    assert ("X-Spam-Flag", "YES") in treatment_of(verdict, Settings(), is_leaving=True).headers


@pytest.mark.parametrize("transport", [0, 1], ids=["tcp", "unix"])
def test_mail_past_the_limit_of_clamd_is_not_deferred_for_ever(addresses, transport):
    verdict = verdict_on(carrying("a.bin", bytes(8 * STREAM_MAX_LENGTH)), addresses[transport])
    assert (verdict.action, [each.name for each in verdict.findings]) == ("deliver", ["too_large_for_clamd"])


def test_mail_waits_while_clamd_is_away_unless_the_site_says_otherwise():
    away = f"127.0.0.1:{free_port()}"
    assert verdict_on(CLEAN, away).action == "defer"
    assert verdict_on(CLEAN, away, when_away="deliver").action == "deliver"


def test_a_silent_clamd_is_away_too(monkeypatch):
    monkeypatch.setattr("spamd.scan.pipeline.DEADLINE_SECONDS", 1.0)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert verdict_on(CLEAN, f"127.0.0.1:{silent.getsockname()[1]}").action == "defer"


def test_doctor_says_whether_clamd_answers_and_takes_the_largest_message(addresses):
    def grades(settings):
        return [result.grade for result in examine_clamav(settings)]

    settings = settings_with(addresses[1])
    assert grades(settings) == ["ok", "warn"]
    assert grades(replace(settings, limits=LimitSettings(max_message_bytes=STREAM_MAX_LENGTH // 2))) == ["ok"]
    assert grades(settings_with(f"127.0.0.1:{free_port()}")) == ["fail"]


def test_in_the_daemon_no_exception_lifts_a_virus(addresses, tmp_path):
    sections = {"clamav": {"address": addresses[0]}, "senders": {"exempt_recipients": ["postmaster@"]}}
    with NextHop() as hop, Daemon(tmp_path, smtp={"relay": hop.address}, **sections) as daemon:
        daemon.post("/v1/feedback/ham?user=ann@example.net", INFECTED)
        with Client(daemon.ports["smtp"]) as client:
            refusal = client.send(for_smtp(INFECTED), ["postmaster@example.net", "ann@example.net"])
            assert refusal.startswith("550")
            dangerous = message(part("a.pdf", pdf(["Hello"])), part("a.zip", zipped({"a.js": b""})))
            assert client.send(for_smtp(dangerous)).startswith("250")
        assert [each.header("X-Spamd-Reason") for each in hop.wait_for()] == [["attachment"]]
        counts = [daemon.metric("spamd_virus_scans_total", result=each) for each in ("virus", "clean")]
        assert counts == [1, 1]
