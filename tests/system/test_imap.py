"""Real daemons watch real IMAP servers."""

import json
import signal

import pytest

from tests.support.daemon import Daemon
from tests.support.imap_script import TOKEN, Exchange, silence
from tests.support.imap_servers import MASTER, MASTER_PASSWORD, PASSWORD, Cyrus, PlainDovecot
from tests.support.ports import wait_until
from tests.support.samples import sample

A, B = sample("spam", 1), sample("spam", 2)


@pytest.fixture(scope="module")
def dovecot():
    with PlainDovecot() as server:
        yield server


def wait_for(daemon, state, accounts=1):
    wait_until(lambda: daemon.metric("spamd_imap_accounts", state=state) == accounts, f"the state {state}")


def wait_for_moves(daemon, count):
    wait_until(lambda: daemon.metric("spamd_imap_moves_total") == count, "the lesson")


def taught(daemon):
    lessons = map(json.loads, daemon.run("lessons", "--json").stdout.splitlines())
    return sorted((each["user"], each["label"], each["source"]) for each in lessons)


def test_one_worker_watches_and_another_catches_up_when_it_is_killed(dovecot, tmp_path, redis_server):
    user = dovecot.new_user()
    user.add("INBOX", A, B)
    site = {"imap": [{"url": user.url, "password_file": dovecot.password_file}]}
    site["store"] = {"url": redis_server.url}
    with Daemon(tmp_path / "first", **site) as first:
        wait_for(first, "watching")
        with Daemon(tmp_path / "second", server={"workers": 2}, **site) as second:
            user.move("INBOX", "Junk", A)
            wait_for_moves(first, 1)
            assert second.metric("spamd_imap_accounts") == 0
            # The Sieve hook's report of the same move.
            assert second.post(f"/v1/feedback/spam?user={user.name.upper()}", A)["result"] == "unchanged"
            first.stop(signal.SIGKILL)
            user.move("INBOX", "Junk", B)
            wait_for_moves(second, 1)
            wait_for(second, "watching")
            assert taught(second) == [(user.name, "spam", "imap")] * 2


@pytest.mark.parametrize("kind", [PlainDovecot, Cyrus])
def test_a_master_login_watches_each_user_once_its_password_is_put_right(kind, tmp_path):
    with kind() as server:
        users, secret = [server.new_user(), server.new_user()], tmp_path / "secret"
        secret.write_text("not-the-key")
        entry = {"url": server.url(MASTER, tls=True), "ca_file": server.ca_file, "password_file": secret}
        with Daemon(
            tmp_path, imap=[entry | {"users": [each.name for each in users], "poll_seconds": 0.2}]
        ) as daemon:
            wait_for(daemon, "login", 2)
            report = wait_until(lambda: "login was refused" in (out := daemon.run("doctor").stdout) and out)
            secret.write_text(MASTER_PASSWORD)
            wait_for(daemon, "watching", 2)
            for user in users:
                user.add("INBOX", A)
                user.move("INBOX", "Junk")
            wait_for_moves(daemon, 2)
            assert taught(daemon) == sorted((user.name, "spam", "imap") for user in users)
            assert daemon.run("doctor").stdout.count("is watched by a worker") == 2
            shown = report + daemon.log() + daemon.request("GET", "/metrics")[1]
            assert "the-key" not in shown and MASTER_PASSWORD not in shown


def test_a_silent_server_holds_up_no_mail_no_other_server_and_no_signal(dovecot, tmp_path):
    user = dovecot.new_user()
    (tmp_path / "token").write_text(TOKEN)
    with Exchange() as silent:
        names = [f"user{number}" for number in range(20)]
        for _ in names:
            silent.interrupt("CAPABILITY", silence)
        stuck = {"url": silent.url, "token_file": "token", "users": names, "timeout_seconds": 600}
        with Daemon(tmp_path, imap=[stuck]) as daemon:
            wait_for(daemon, "starting", 20)
            assert daemon.post("/v1/classify", A)["verdict"] == "unscored"
            daemon.configure(imap=[stuck, {"url": user.url, "password_file": dovecot.password_file}])
            daemon.process.send_signal(signal.SIGHUP)
            wait_for(daemon, "watching")
            assert daemon.stop() == 0
            assert "Traceback" not in daemon.log() and "fault=" not in daemon.log()


def test_a_throttled_account_waits_as_long_as_the_server_asks(tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    with Exchange() as throttling, Exchange() as other:
        throttling.interrupt("LIST", "BAD Request is throttled. Suggested Backoff Time: 300000 milliseconds")
        entries = [
            {"url": each.url, "token_file": "token", "poll_seconds": 0.1} for each in (throttling, other)
        ]
        with Daemon(tmp_path, imap=entries) as daemon:
            wait_for(daemon, "throttled")
            daemon.process.send_signal(signal.SIGHUP)
            polls = len(other.commands)
            wait_until(lambda: len(other.commands) > polls + 25)
            assert len(throttling.sessions) == 1


def test_doctor_tries_each_account_that_nothing_watches(dovecot, tmp_path):
    good = {"url": dovecot.url("ann"), "password_file": dovecot.password_file}
    untrusted = good | {"url": dovecot.url("bob", tls=True)}
    lacking = good | {"url": dovecot.url("cy"), "junk_folders": ["Müll"]}
    done = Daemon(tmp_path, imap=[good, untrusted, lacking]).run("doctor")
    assert f"warn  {good['url']} can be read, but nothing watches it" in done.stdout
    assert f"fail  {untrusted['url']}: its certificate is not trusted" in done.stdout
    assert f'fail  {lacking["url"]}: there is no folder "Müll"' in done.stdout
    assert PASSWORD not in done.stdout + done.stderr


def test_a_message_that_dovecot_cannot_read_is_named_and_the_account_is_still_watched(tmp_path):
    with PlainDovecot(one_file_each=True) as server:
        user = server.new_user()
        user.add("INBOX", A, B)
        server.damage(user, "INBOX", 1)
        entry = {"url": user.url, "password_file": server.password_file, "poll_seconds": 0.2}
        with Daemon(tmp_path, imap=[entry]) as daemon:
            wait_for(daemon, "watching")
            user.imap.select_folder("INBOX")
            user.imap.move([2], server.junk)
            wait_for_moves(daemon, 1)
            assert taught(daemon) == [(user.name, "spam", "imap")]
            assert daemon.log().count("folder=INBOX uid=1") == 1
