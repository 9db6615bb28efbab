"""`spamd erase` beside a running daemon, with each kind of store and journal."""

import json
import os
import pty
import smtplib
import subprocess
import sys
import time

import pytest

from spamd.config.schema import StoreSettings
from spamd.store.interface import DIGESTS, LINKS_ASKED, Record
from spamd.store.opening import open_store
from tests.support.daemon import Daemon, environment, run_spamd
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.postgres import PostgresServer
from tests.support.samples import sample

GONE, STAYS = "zoltan@example.org", "jozoltana@example.org"
SECRET = b"Subject: biopsy results\r\nFrom: clinic@far.example\r\n\r\nbiopsy results\r\n"


def write_mailbox(folder, user, *messages):
    for part in ("cur", "new", "tmp"):
        (folder / "vmail/example.org" / user / part).mkdir(parents=True)
    for number, raw in enumerate(messages):
        (folder / "vmail/example.org" / user / f"cur/{number}:2,S").write_bytes(raw)


def send(daemon, raw, sender, *recipients):
    with smtplib.SMTP("127.0.0.1", daemon.ports["smtp"]) as client:
        client.sendmail(sender, recipients, raw)


def traced(daemon):
    return [(each["sender"], each["recipient"]) for each in daemon.request("GET", "/v1/trace")[1]["rows"]]


@pytest.mark.parametrize("kind", ["sqlite", "servers"])
def test_erase_leaves_no_trace_of_one_person_and_all_of_everyone_else(tmp_path, kind, request):
    url, journal = f"sqlite:///{tmp_path}/store.db", ""
    if kind == "servers":
        redis, postgres = request.getfixturevalue("redis_server"), PostgresServer().__enter__()
        request.addfinalizer(postgres.__exit__)
        url, journal = redis.url, postgres.url()
    write_mailbox(tmp_path, "zoltan", sample("ham", 1), sample("ham", 2))
    write_mailbox(tmp_path, "jozoltana", sample("ham", 2), sample("ham", 3))
    with (
        NextHop() as hop,
        Daemon(tmp_path, store={"url": url}, journal={"url": journal}, smtp={"relay": hop.port}) as daemon,
        open_store(StoreSettings(url)) as store,
    ):
        assert daemon.run("import", "vmail").returncode == 0
        for user in (GONE, STAYS):
            daemon.post(f"/v1/feedback/spam?user={user}", sample("spam", 1))
            daemon.post(f"/v1/lists/block?user={user}&entry=deals.example")
            daemon.post(f"/v1/outgoing?user={user}", sample("ham", len(user)))
            store.put("imap-bookmarks", [Record(f"{user}@imap.example.org:993", time.time(), b"1", b"INBOX")])
            for kind_of_record, key in ((DIGESTS, user), (LINKS_ASKED, f"for {user}")):
                store.put(kind_of_record, [Record(key, time.time(), b"1")])
        daemon.run("accounts", "exempt", GONE)
        token = daemon.run("token", "create", "--user", GONE).stdout.strip()
        send(daemon, SECRET, "clinic@far.example", "Zoltan+health@Example.org")
        send(daemon, sample("ham", 4), "bob@far.example", GONE, STAYS)
        send(daemon, sample("ham", 5), GONE, STAYS)
        wait_until(lambda: len(traced(daemon)) >= 4, "the journal's rows")
        totals, sent = daemon.request("GET", "/v1/report")[1]["messages"], store.count("sent")

        done = daemon.run("erase", "--user", "Zoltan@EXAMPLE.org")
        assert done.returncode == 0, done.stderr
        for line in ("1  lessons\n", "1  lessons imported", "2  changes", "1  list entries", "backups"):
            assert line in done.stdout
        assert "another user's mailbox had too (1)" in done.stdout
        assert traced(daemon) == [("bob@far.example", STAYS)]
        assert daemon.request("GET", "/v1/report")[1]["messages"] == totals
        assert (store.users(), store.census().lessons) == ({STAYS}, (2, 1))
        assert 0 < store.count("sent") < sent
        assert [store.count(each) for each in ("lists", "imap-bookmarks", "accounts")] == [1, 1, 0]
        assert [store.count(each) for each in (DIGESTS, LINKS_ASKED)] == [1, 1]
        assert daemon.run("verify").returncode == 0
        assert daemon.request("GET", "/v1/lists", token=token)[0] == 401

        def reason(user):
            return daemon.post(f"/console/check?user={user}", sample("spam", 7))["reason"]

        wait_until(lambda: reason(GONE) != "blocked", "the daemon to follow")
        wait_until(lambda: daemon.request("GET", "/console/overview")[1]["lessons"]["spam"] == 1, "the same")
        assert reason(STAYS) == "blocked"
        assert GONE not in json.dumps(daemon.request("GET", "/console/teaching")[1])

        if kind == "servers":
            store.server.run(lambda db: (db.config_set("rdbcompression", "no"), db.save()))
        files = [*tmp_path.glob("store*"), *tmp_path.glob("redis/*.rdb")]
        # In a process of its own, since closing a SQLite file here would drop this process's locks on it.
        left = subprocess.run(["cat", *files], capture_output=True, check=True).stdout.lower()
        assert STAYS.encode() in left
        assert [each for each in (b"zoltan@", b"zoltan+", b"biopsy") if each in left] == []

        assert "nothing" in daemon.run("erase", "--user", GONE).stdout
        assert "2  lessons imported" in daemon.run("erase", "--user", STAYS).stdout
        assert store.census().lessons == (0, 0)


def test_erase_asks_on_a_terminal_and_takes_only_one_user(tmp_path):
    (tmp_path / "one.eml").write_bytes(sample("ham"))
    run_spamd(tmp_path, "learn", "--ham", "--user", "ann", "one.eml")
    for name in (" ", "@example.org"):
        assert "name one user" in run_spamd(tmp_path, "erase", "--user", name).stderr
    assert 'the user "ann"' in run_spamd(tmp_path, "erase", "--user", "ann@example.org").stdout
    for answer, is_erased in ((b"\n", False), (b"y\n", True)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        command = [sys.executable, "-m", "spamd", "erase", "--user", "ann"]
        done = subprocess.run(command, stdin=terminal, capture_output=True, env=environment(tmp_path))
        os.close(keyboard), os.close(terminal)
        assert (done.returncode == 0, b"1  lessons" in done.stdout) == (is_erased, is_erased)
