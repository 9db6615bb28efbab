"""Real Prometheus scrapes a daemon with two workers, and runs every query in deploy/."""

import json
import re
import smtplib
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.daemon import Daemon
from tests.support.dns import NameServer
from tests.support.nexthop import NextHop
from tests.support.ports import need, wait_until
from tests.support.prometheus import SNIPPETS, Prometheus
from tests.support.samples import sample, train

MANUAL = (Path(__file__).parents[2] / "docs/operate/monitoring.md").read_text()
DASHBOARD = json.loads((SNIPPETS.parent / "grafana/dashboard.json").read_text())
RULES = yaml.safe_load((SNIPPETS / "alerts.yml").read_text())["groups"][0]["rules"]
MESSAGES = 20


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    with NextHop() as hop, NameServer().add("2.0.0.127.bl.example", "A", "127.0.0.2") as dns:
        lists = {"dns": dns.settings, "blocklist": [{"zone": "bl.example"}]}
        daemon = Daemon(folder, smtp={"relay": hop.address}, server={"workers": 2}, **lists)
        with Prometheus(folder / "prometheus", daemon.ports["http"]) as prometheus, train(daemon):
            wait_until(lambda: prometheus.query("spamd_workers == 2"), "the first scrape", 60)
            for number in range(MESSAGES):
                with smtplib.SMTP("127.0.0.1", daemon.ports["smtp"]) as client:
                    client.sendmail("bob@example.com", "alice@example.org", sample("spam", number))
            daemon.post("/v1/feedback/ham", sample("spam", 0))
            prometheus.hold_at_next_scrape()
            assert prometheus.query("spamd_corrections_total > 0")
            yield daemon, prometheus


def test_the_workers_series_are_summed(site):
    _, prometheus = site
    assert prometheus.query("sum(spamd_messages_total)") == [MESSAGES]
    assert prometheus.query("spamd_relay_seconds_count") == [MESSAGES]


def test_promtool_finds_no_fault_in_the_metrics_and_the_manual_lists_each(site):
    text = site[0].request("GET", "/metrics")[1]
    done = subprocess.run([need("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert set(re.findall(r"# TYPE (\w+)", text)) == set(re.findall(r"(?m)^\| `(spamd_\w+)", MANUAL))


def test_every_panel_has_data(site):
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            expression = re.sub(r"\$__(rate_interval|range)", "5m", target["expr"]).replace("$job", "spamd")
            values = site[1].query(expression)
            assert values and all(value >= 0 for value in values), (panel["title"], values)


def test_every_alert_reads_series_that_exist_and_is_quiet_on_a_healthy_daemon(site):
    _, prometheus = site
    for rule in RULES:
        assert prometheus.query(rule["expr"]) == [], rule["alert"]
        for selector in re.findall(r"\b(?:up|spamd_\w+)\b(?:{.*?})?", rule["expr"]):
            assert prometheus.query(selector), selector

    def health():
        return [(rule["name"], rule["health"]) for rule in prometheus.get("rules")["groups"][0]["rules"]]

    wait_until(lambda: "unknown" not in dict(health()).values(), "every rule to be evaluated")
    assert health() == [(rule["alert"], "ok") for rule in RULES]


def test_every_alert_has_a_passing_rule_test_and_a_place_in_the_manual():
    files = sorted(SNIPPETS.glob("*.test.yml"))
    done = subprocess.run([need("promtool"), "test", "rules", *files], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    tested = set(re.findall(r"alertname: (\w+)", "".join(file.read_text() for file in files)))
    assert tested == {rule["alert"] for rule in RULES} == set(re.findall(r"\| `(Spamd\w+)`", MANUAL))
