import email
import email.policy
import re
import smtplib
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import trustme

from spamd.access.signing import is_notice, notice_field
from spamd.cli.doctor.servers import examine_notices
from spamd.config.loading import Source
from spamd.core import Arrival
from spamd.journal.journal import Journal
from spamd.journal.place import place_of
from spamd.journal.rows import DAY, PendingRows, Row
from spamd.notices.items import without_links
from spamd.notices.post import Undeliverable, Unreachable, compose, send
from tests.support.daemon import Daemon
from tests.support.evidence import settings_from
from tests.support.nexthop import DROP, NextHop
from tests.support.ports import free_port, wait_until
from tests.support.postfix import Postfix
from tests.support.samples import arrived, sample, train

BAIT = '<a href="https://bait.example/x">www.bait.example</a> ann@bait.example'


def spam(subject, number=0):
    return re.sub(rb"Subject: .*\r", f"Subject: {subject}\r".encode(), sample("spam", number))


def post_link(filter, user, server, more=""):
    text = f'[notices]\nsender = "junk@example.org"\nrelay = "{server.address}"\n{more}'
    filter.adopt(settings_from(text), filter.users)
    send(filter, user, compose(filter, user, "Your link", "link", {"link": "https://junk.example.org/"}))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://a.example/b", "https[:]//a[.]example/b"),
        ("ａ．example or a。example", "a[.]example or a[。]example"),
        ("mailto:x@y tel:123", "mailto[:]x (at) y tel[:]123"),
        ("Re: at 10:30. Wait...", "Re: at 10:30. Wait..."),
    ],
)
def test_text_from_spam_makes_no_links(text, shown):
    assert without_links(text) == shown


def test_a_digest_lists_likely_mistakes_first_with_no_links_but_its_own(site):
    user = "hal@example.org"
    site.daemon.post(f"/v1/lists/block?entry=sender3@deals.example&user={user}")

    def is_blocked_by(worker):
        with site.daemon.alone(worker):
            return site.daemon.post(f"/v1/classify?user={user}", sample("spam", 3))["reason"] == "blocked"

    for worker in site.daemon.worker_pids():  # The other worker learns of the block a moment later.
        wait_until(lambda worker=worker: is_blocked_by(worker), "the block to reach each worker")
    site.deliver(spam(BAIT), user)
    site.deliver(spam("from a blocked sender", 3), user)
    with pytest.raises(smtplib.SMTPDataError):
        site.deliver(spam("refuse me"), user)
    site.deliver(sample("ham"), user)
    site.deliver(spam("for another"), "ida@example.org")
    site.visitor(user).post(do="choose", strictness="normal", digest="daily")
    assert "3 messages were kept" in site.daemon.call("digest", "--dry-run")
    assert site.mail_for(user) == []
    with ThreadPoolExecutor() as threads:
        assert [each.returncode for each in threads.map(site.daemon.spawn, ["digest"] * 2)] == [0, 0]
    [digest], others = site.mail_for(user), site.mail_for("ida@example.org")
    text, html = (digest.get_body(each).get_content() for each in ("plain", "html"))
    assert re.findall(r"(?m)^\* (.*?)\r?$", text)[-1] == "from a blocked sender"
    assert "In your Junk folder" in text and "Refused on" in text
    assert "bait.example" not in text + html and "for another" not in text and others == []
    home = f"http://127.0.0.1:{site.daemon.ports['page']}/sign-in"
    assert {link.partition("?")[0] for link in re.findall('<a href="(.*?)"', html)} == {home}
    assert "link=" not in text, "this site has its own sign-on"


def test_a_deferred_digest_is_sent_later_and_one_in_doubt_is_not_repeated(site):
    site.deliver(sample("spam"), user := "jo@example.org")
    site.server.answer("RCPT", "451 4.3.0 later", times=1)
    failed = site.daemon.run("digest", "--user", user)
    assert (failed.returncode, "451 4.3.0 later" in failed.stderr) == (1, True)
    site.server.answer("STORED", DROP, times=1)
    assert site.daemon.run("digest", "--user", user).stdout == "0 sent, 1 failed\n"
    assert site.daemon.call("digest", "--user", user) == "0 sent\n"
    assert len(site.mail_for(user)) == 1


async def test_only_the_message_that_spamd_wrote_passes_unread(trained, filter):
    raw = sample("spam")
    signed = notice_field(trained.store, arrived(raw).mail, "ann@example.org") + raw

    async def verdict(raw, user="ann@example.org", **arrival):
        scan = await filter.mail.scan(arrived(raw), Arrival(recipients=(user,), **arrival))
        return scan.verdict.kind

    assert await verdict(signed) == await verdict(signed, direction="outbound") == "ham"
    assert await verdict(signed, "archive@example.org", peer="127.0.0.1") == "ham"
    assert await verdict(signed + b"casino\r\n") == "spam"
    assert await verdict(b"Spamd-Notice: \xff.\xff\r\n" + raw) == "spam"
    assert await verdict(signed, "bob@example.org") == "spam"
    assert (
        await verdict(signed, "bob@example.org", peer="127.0.0.1", direction="outbound", login="ann")
        == "spam"
    )


@pytest.mark.parametrize(
    ("old", "new", "is_passed"),
    [
        (b"To: alice@example.org", b"Received: by mx\r\nTo: alice@mail.example.org", True),
        (b"To: alice@example.org", b'To: "Call 555 0100" <alice@example.org>', False),
        (b"To:", b"Reply-To: thief@far.example\r\nTo:", False),
        (b"To:", b"Content-Disposition: attachment; filename=a.exe\r\nTo:", False),
        (b"\r\nDate:", b"\r\nSubject: Cheap pills\r\nDate:", False),
        (b"\r\nDate:", b"\r\nFrom: boss@example.org\r\nDate:", False),
        (b"\r\nDate:", (b"\r\n" + b" " * 900) * 10 + b"Cheap pills\r\nDate:", False),
        (b"\r\n\r\n", b"\r\n\r\n>>> >> >", False),
    ],
    ids=range(8),
)
def test_a_signature_covers_all_that_a_reader_sees(trained, old, new, is_passed):
    raw = sample("spam")
    field = notice_field(trained.store, arrived(raw).mail, "alice@example.org")
    assert is_notice(trained.store, arrived(field + raw.replace(old, new)).mail) == is_passed


def test_an_address_that_the_server_cannot_take_holds_up_nobody_else(trained):
    with NextHop(extensions=()) as plain, NextHop() as international:
        with pytest.raises(Undeliverable, match="SMTPUTF8"):
            post_link(trained, "åsa@example.org", plain)
        post_link(trained, "åsa@example.org", international)
    [letter] = international.delivered
    assert letter.recipients == letter.header("To") == ["åsa@example.org"] and "SMTPUTF8" in letter.mail
    assert is_notice(trained.store, arrived(letter.data).mail, "åsa@example.org")


def test_relay_tls_sends_only_to_a_server_that_proves_itself(trained, tmp_path, monkeypatch):
    authority, serving = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with NextHop() as plain, NextHop(tls=serving) as secure:
        for server, cause in (plain, "STARTTLS"), (secure, "certificate verify failed"):
            with pytest.raises(Unreachable, match=cause):
                post_link(trained, "ann@example.org", server, "relay_tls = true")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        post_link(trained, "åsa@example.org", secure, "relay_tls = true")
    assert [each.tls for each in plain.delivered + secure.delivered] == [True]


def test_several_machines_send_each_scheduled_digest_once(tmp_path, redis_server):
    users, hour = (
        [f"user{number}@example.org" for number in range(20)],
        time.localtime(time.time() - 7_200).tm_hour,
    )
    with NextHop() as server, ExitStack() as running:
        shared = {
            "store": {"url": redis_server.url},
            "journal": {"url": f"sqlite:///{tmp_path}/journal.db"},
            "notices": {
                "sender": "junk@example.org",
                "relay": server.address,
                "digest": "daily",
                "digest_hour": hour,
            },
        }
        nodes = [Daemon(tmp_path / f"node{count}", server={"workers": count}, **shared) for count in (1, 2)]
        facts = {"id": "a" * 32, "verdict": "spam", "reason": "model", "score": 5, "model_score": 5}
        rows = [
            Row(time=time.time() - DAY / 2, user=user, outcome="delivered", **facts)
            for user in (*users, "passing@elsewhere.example")
        ]
        with Journal(place_of(Source(nodes[0].config).load())) as journal:
            journal.write(PendingRows(rows), "test", 1)
        with ThreadPoolExecutor() as threads:
            list(threads.map(running.enter_context, nodes))
        wait_until(lambda: sum(each.log().count("digest sent") for each in nodes) >= 20, "the digests")
        again = nodes[0].run("digest")
        assert again.stdout == "0 sent\n" and "(1, such as passing@elsewhere.example)" in again.stderr
    assert sorted(each.recipients[0] for each in server.delivered) == sorted(users)


def test_a_digest_goes_through_postfix_and_spamd_to_the_inbox_and_teaches_nothing(tmp_path):
    back = free_port()
    daemon = Daemon(
        tmp_path, smtp={"relay": f"127.0.0.1:{back}"}, page={}, senders={"own_domains": ["example.org"]}
    )
    ports = {10025: daemon.ports["smtp"], 10026: back}
    with NextHop() as inbox, Postfix(inbox.port, snippets=["after-queue"], ports=ports) as postfix:
        daemon.configure(notices={"sender": "junk@example.org", "relay": f"127.0.0.1:{postfix.port}"})
        with train(daemon):
            assert [each.grade for each in examine_notices(Source(daemon.config).load())] == ["warn", "ok"]
            for number in range(5):
                postfix.send(spam("Prämie: winner lottery prize casino pills jackpot viagra bitcoin", number))
            wait_until(lambda: len(daemon.request("GET", "/v1/trace")[1]["rows"]) == 5, "the spam")
            assert daemon.call("digest", "--user", "alice@example.org").endswith("1 sent\n")
            [digest] = [each for each in inbox.wait_for(6) if each.header("Spamd-Notice")]
            assert digest.header("X-Spam-Flag") + digest.header("X-Spamd-Reason") == ["NO", "notice"]
            text = (
                email.message_from_bytes(digest.data, policy=email.policy.default)
                .get_body("plain")
                .get_content()
            )
            assert text.count("Prämie") == 5 and "sign-in?link=spamd_" in text
            for label in "spam", "ham":
                assert (
                    daemon.post(f"/v1/feedback/{label}?user=alice@example.org", digest.data)["result"]
                    == "unchanged"
                )
            (tmp_path / "digest.eml").write_bytes(digest.data)
            daemon.call("learn", "--spam", tmp_path / "digest.eml")
            assert len(daemon.call("lessons", "--json").splitlines()) == 200
