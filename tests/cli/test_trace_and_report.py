"""`trace`, `report`, `doctor` and the log line, after real deliveries."""

import csv
import io
import json
import time

import pytest

from spamd.journal.journal import Journal
from spamd.journal.rows import Gap, PendingRows
from tests.support.daemon import Daemon, run_spamd
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.samples import sample, train
from tests.support.smtpclient import Client

FORMULA = (
    b"From: =2+2@far.example\r\nSubject: =?utf-8?q?<b>=1B[2J?=\r\n\r\n"
    + sample("ham").partition(b"\r\n\r\n")[2]
)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with NextHop() as hop:
        sections = {"smtp": {"relay": hop.port}, "policy": {"reject_threshold": 0.99}}
        with train(Daemon(tmp_path_factory.mktemp("traced"), **sections)) as daemon:
            with Client(daemon.ports["smtp"]) as client:
                client.send(sample("spam"), ["ann@example.org", "bob@example.net"], "promo@deals.example")
                client.send(FORMULA, ["Ann+x@example.org"], "")
            wait_until(lambda: len(daemon.request("GET", "/v1/trace")[1]["rows"]) == 3, "the rows")
            yield daemon


def test_trace_says_what_happened_and_the_log_names_the_envelope(daemon):
    lines = daemon.run("trace", "--recipient", "ANN@example.org", "--since", "1h", "--json").stdout
    rows = [json.loads(line) for line in lines.splitlines()]
    assert [(each["sender"], each["recipient"], each["verdict"], each["outcome"]) for each in rows] == [
        ("promo@deals.example", "ann@example.org", "spam", "rejected"),
        ("", "Ann+x@example.org", "ham", "delivered"),
    ]
    text = daemon.run("trace", "--sender", "<>").stdout
    assert "Passed on for delivery, not flagged." in text and "\x1b" not in text and "Rejected" not in text
    assert "nothing matches" in daemon.run("trace", "--queue-id", "NONE").stderr
    assert 'sender=promo@deals.example recipients="ann@example.org,bob@example.net"' in daemon.log()


def test_a_report_is_the_same_in_each_format_and_mail_stays_text(daemon):
    facts = json.loads(daemon.run("report", "--domain", "example.org", "--json").stdout)
    assert facts["messages"] == {"ham": 1, "unsure": 0, "spam": 1, "unscored": 0}
    assert (facts["refusals"], facts) == (
        {"model": 1},
        daemon.request("GET", "/v1/report?domain=example.org")[1],
    )
    cells = list(csv.reader(io.StringIO(daemon.run("report", "--csv").stdout)))
    assert ["Verdicts", "spam", "messages", "2"] in cells
    assert ["Top senders", "'=2+2@far.example", "messages", "1"] in cells
    daemon.run("report", "--html", "month.html")
    page = (daemon.folder / "month.html").read_text()
    assert "<svg" in page and "sender0@deals.example" in page and "src=" not in page and "href=" not in page
    assert "YYYY-MM" in daemon.run("report", "--month", "2026-13").stderr


def test_a_gap_is_shown_wherever_the_journal_is_read(daemon):
    with Journal(daemon.folder / "spamd/spamd.journal.db") as journal:
        journal.write(PendingRows(gap=Gap(time.time() - 9, time.time(), 12)), "another worker", 1)
    assert "lacks 12 rows" in daemon.run("trace").stderr
    assert "lacks 12 rows" in daemon.run("report").stdout
    assert "lacks 12 rows" in daemon.run("doctor").stdout
    assert "lacks 12 rows" in daemon.request("GET", "/console/overview")[1]["gaps"][0]


def test_doctor_tells_a_site_with_redis_how_to_share_the_journal(tmp_path, redis_server):
    assert (
        '[journal] url = "postgresql://' in run_spamd(tmp_path, "doctor", "--store", redis_server.url).stdout
    )
