"""The daemon's life: a store that comes and goes, several nodes and workers, and signals."""

import json
import os
import signal
import smtplib
import socket
import ssl

import pytest
import trustme

from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import is_open, wait_until
from tests.support.samples import sample, train
from tests.support.stores import Sentinel, cluster, replicated


@pytest.fixture
def hop():
    with NextHop() as next_hop:
        yield next_hop


def verdict_on_delivery(daemon, hop, raw):
    with smtplib.SMTP("127.0.0.1", daemon.ports["smtp"], "client.example", timeout=60) as client:
        client.sendmail("a@example.net", ["ann@example.org"], raw)
    [verdict] = hop.delivered[-1].header("X-Spamd-Verdict")
    return verdict


def score(daemon, user=""):
    return daemon.post(f"/v1/classify?user={user}", sample("spam", 2))["score"]


def teach(daemon, path, raw):
    wait_until(lambda: daemon.request("POST", f"/v1/feedback/{path}", raw)[0] == 200, "feedback to be taken")


@pytest.mark.parametrize(("leave", "come_back"), [("stop", "start"), ("freeze", "thaw")])
def test_mail_is_scored_while_redis_is_away_and_all_recovers(tmp_path, redis_server, hop, leave, come_back):
    store = {"url": redis_server.url, "timeout_seconds": 8}
    daemon = Daemon(tmp_path, store=store, smtp={"relay": f"127.0.0.1:{hop.port}"})
    with train(daemon):
        before = score(daemon)
        getattr(redis_server, leave)()
        assert verdict_on_delivery(daemon, hop, sample("spam")) == "spam"
        assert daemon.request("POST", "/v1/feedback/ham", sample("spam", 2))[0] == 503
        wait_until(lambda: daemon.metric("spamd_store_up") == 0)
        assert (score(daemon), daemon.request("GET", "/readyz")[0]) == (before, 200)
        getattr(redis_server, come_back)()
        teach(daemon, "ham", sample("spam", 2))
        assert score(daemon) < before
        assert (daemon.metric("spamd_store_up"), daemon.metric("spamd_lessons", label="ham")) == (1, 101)


def test_a_daemon_that_starts_without_redis_delivers_unscored_until_it_comes(tmp_path, redis_server, hop):
    url = redis_server.url.replace("//", "//default:hunter2@")
    daemon = train(Daemon(tmp_path, store={"url": url}, smtp={"relay": f"127.0.0.1:{hop.port}"}))
    redis_server.stop()
    with daemon:
        assert verdict_on_delivery(daemon, hop, sample("spam")) == "unscored"
        assert daemon.request("GET", "/readyz")[0] == 503
        redis_server.start()
        wait_until(lambda: daemon.request("GET", "/readyz")[0] == 200)
        assert verdict_on_delivery(daemon, hop, sample("spam")) == "spam"
    assert "the store is away" in daemon.log() and "hunter2" not in daemon.log()


def test_two_nodes_share_one_model_through_a_sentinel_failover(tmp_path):
    with replicated(tmp_path) as (primary, replica), Sentinel(tmp_path / "sentinel", primary) as sentinel:
        first, second = (Daemon(tmp_path / name, store={"url": sentinel.url}) for name in "ab")
        with train(first), second:
            wait_until(
                lambda: (
                    replica.client.hlen("{spamd}:ledger") == 200 and sentinel.client.sentinel_slaves("mail")
                )
            )
            before = score(second)
            primary.stop(signal.SIGKILL)
            teach(first, "ham", sample("spam", 2))
            wait_until(lambda: score(second) == score(first) < before, "the other node to follow")
            assert second.run("verify").returncode == 0


def test_two_nodes_share_one_model_and_its_users_in_a_cluster(tmp_path):
    with cluster(tmp_path) as nodes:
        urls = [f"redis+cluster://127.0.0.1:{node.port}" for node in nodes[:2]]
        journal = {"url": f"sqlite:///{tmp_path}/journal"}
        first, second = (
            Daemon(tmp_path / name, store={"url": url}, journal=journal)
            for name, url in zip("ab", urls, strict=True)
        )
        with train(first), second:
            identity = second.post("/v1/classify", sample("spam", 2))["id"]
            wait_until(lambda: first.request("POST", f"/v1/messages/{identity}/ham?user=ann")[0] == 200)
            wait_until(lambda: score(second, "ann") < 0, "the other node to follow")


def test_a_running_daemon_notices_commands_and_restores_and_expires_lessons(tmp_path):
    with train(Daemon(tmp_path)) as daemon:
        before = score(daemon)
        daemon.run("backup", "saved")
        daemon.run("learn", "--ham", "-", input=sample("spam", 2))
        wait_until(lambda: score(daemon) < before)
        assert daemon.run("restore", "--force", "saved").returncode == 0
        wait_until(lambda: score(daemon) == before)
        daemon.configure(expiry={"max_lessons": 70})
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: daemon.metric("spamd_expired_lessons_total") == 60)
        assert json.loads(daemon.run("stats", "--json").stdout)["lessons"] == {"ham": 70, "spam": 70}


def test_workers_share_the_ports_sum_their_metrics_and_are_replaced(tmp_path):
    with train(Daemon(tmp_path, server={"workers": 2})) as daemon:
        workers = daemon.worker_pids()
        for resting in workers:
            os.kill(resting, signal.SIGSTOP)
            assert {score(daemon) > 0 for _ in range(5)} == {True}
            os.kill(resting, signal.SIGCONT)
        assert (daemon.metric("spamd_messages_total"), daemon.metric("spamd_lessons")) == (10, 200)
        os.kill(workers[0], signal.SIGKILL)
        wait_until(lambda: len(set(daemon.worker_pids()) - {workers[0]}) == 2, "a new worker")
        wait_until(lambda: daemon.metric("spamd_workers") == 2)
        assert daemon.metric("spamd_messages_total") == 10
        assert daemon.stop() == 0
    assert not is_open(daemon.ports["http"])


def test_workers_do_not_outlive_a_killed_daemon(tmp_path):
    with Daemon(tmp_path, server={"workers": 2}) as daemon:
        daemon.stop(signal.SIGKILL)
        wait_until(lambda: not any(map(is_open, daemon.ports.values())), "the workers to leave")
        assert daemon.start().request("GET", "/healthz")[0] == 200


@pytest.mark.parametrize("workers", [1, 2])
def test_sighup_takes_new_policy_and_certificates_but_not_a_bad_file(tmp_path, workers):
    def certify():
        authority, context = trustme.CA(), ssl.create_default_context()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "tls.pem")
        authority.configure_trust(context)
        return context

    def is_in_force(context, verdict):
        with smtplib.SMTP("127.0.0.1", daemon.ports["smtp"], "client.example", timeout=60) as client:
            try:
                client.starttls(context=context)
            except ssl.SSLCertVerificationError:
                return client.close()
        return daemon.post("/v1/classify", sample("spam"))["verdict"] == verdict

    first = certify()
    with train(Daemon(tmp_path, tls={"cert_file": "tls.pem"}, server={"workers": workers})) as daemon:
        assert is_in_force(first, "spam")
        second = certify()
        daemon.configure(model={"min_lessons": 500}, log={"format": "json"})
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: all(is_in_force(second, "unscored") for _ in range(10)))
        daemon.configure(model={"min_lessons": 5})
        (tmp_path / "tls.pem").write_text("half a certificate")
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: '"event": "the old settings stay in force"' in daemon.log())
        for pid in daemon.worker_pids():
            os.kill(pid, signal.SIGKILL)
        assert is_in_force(second, "unscored")


def test_the_first_run_says_what_to_do_and_tells_systemd(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(30)
        with Daemon(tmp_path, spamc={"listen": f"unix:{tmp_path}/spamc"}) as daemon:
            assert systemd.recv(99) == b"READY=1"
            assert (tmp_path / "spamc").stat().st_mode & 0o777 == 0o660
        assert systemd.recv(99) == b"STOPPING=1"
    assert (
        f"smtp listens on 127.0.0.1:{daemon.ports['smtp']}" in daemon.log() and "spamd learn" in daemon.log()
    )
    assert not (tmp_path / "spamc").exists()


def test_the_doctor_names_each_problem_and_is_content_once_they_are_fixed(tmp_path, redis_server, hop):
    daemon = Daemon(tmp_path, store={"url": redis_server.url})
    redis_server.client.config_set("maxmemory", "50mb", "maxmemory-policy", "allkeys-lru", "appendonly", "no")
    with socket.create_server(("127.0.0.1", daemon.ports["smtp"])):
        sick = daemon.run("doctor")
    fixes = ["appendonly yes", "noeviction", "raise maxmemory", "learn --spam", "master.cf", "[smtp] listen"]
    assert (sick.returncode, [fix for fix in fixes if fix not in sick.stdout]) == (1, [])
    redis_server.client.config_set("maxmemory", "0", "maxmemory-policy", "noeviction", "appendonly", "yes")
    daemon.configure(smtp={"relay": f"127.0.0.1:{hop.port}"})
    with train(daemon):
        well = daemon.run("doctor")
    assert (well.returncode, {line.split()[0] for line in well.stdout.splitlines()}) == (0, {"ok"}), (
        well.stdout
    )
    redis_server.stop()
    assert "Connection refused" in daemon.run("doctor").stdout
