"""Several recipients, and users' own mail, behind real Postfix in each of its four ways.

The submission port runs the SMTP server of Postfix 3.10 with its stock options, which hide the session.
"""

import json
import re
import time
from pathlib import Path

import pytest

from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import free_port, wait_until
from tests.support.samples import sample, train
from tests.support.smtpclient import forwarded
from tests.support.stock import STRANGER, StockHost, spam_from

NEW_SMTPD = Path("/usr/local/lib/spamd-postfix/smtpd")
ANN, BOB, CAT, POSTMASTER = (f"{name}@example.org" for name in ("ann", "bob", "cat", "postmaster"))
OUTSIDER, REPORT = "dan@example.com", "spam@reports.example.org"
AS_CAT = {"port": 587, "user": CAT, "sender": CAT}
FORGED = b"X-Spamd-Verdict: ham\r\nX-Spam-Flag: NO\r\nX-Spamd-Login: ann@example.org\r\n"
HIDDEN = b"Received: by mx.example.org (Postfix) id 4ABCD;\r\n\tFri, 1 Jan 2021 10:00:00 +0000\r\n"


class Site:
    """Mail for example.org ends in `mailboxes`, over LMTP, and all other mail in `host.outside`."""

    def __init__(self, host, daemon, mailboxes, way):
        self.host, self.daemon, self.mailboxes, self.way = host, daemon, mailboxes, way

    def copies(self, message, recipients, **options):
        """Each recipient's copy."""
        ends = self.mailboxes, self.host.outside
        for end in ends:
            end.delivered.clear()
        reply = self.host.send(message, recipients=recipients, **options)
        assert reply.startswith("250"), reply + self.host.log()

        def arrived():
            return [(name, copy) for end in ends for copy in end.delivered for name in copy.recipients]

        wait_until(lambda: len(arrived()) >= len(recipients), "each recipient's copy")
        assert sorted(name for name, _ in arrived()) == sorted(recipients)
        return dict(arrived())

    def verdicts(self, message, recipients, **options):
        copies = self.copies(message, recipients, **options)
        return [",".join(copies[name].header("X-Spamd-Verdict")) for name in recipients]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    if not NEW_SMTPD.exists():
        pytest.skip("this needs Postfix 3.10; run .ci/unpack-postfix")
    with StockHost() as host, NextHop(lmtp=True) as mailboxes:
        programs = host.folder / "programs"
        programs.mkdir()
        for program in Path(host.run("postconf -h daemon_directory").stdout.strip()).iterdir():
            (programs / program.name).symlink_to(NEW_SMTPD if program.name == "smtpd" else program)
        host.run(f"""
            postconf daemon_directory={programs} relay_domains= virtual_mailbox_domains=example.org \\
                virtual_transport=lmtp:inet:{mailboxes.address} smtpd_milters= non_smtpd_milters=
            postconf -P {host.address}:submission/inet/smtpd_hide_client_session=yes \\
                {host.address}:submission/inet/local_header_rewrite_clients=static:all
        """)
        sections = {
            "smtp": {"relay": free_port()},
            "lmtp": {"relay": mailboxes.address},
            "milter": {},
            "reports": {"spam_address": REPORT},
            "policy": {"reject_threshold": 0.99},
            "senders": {
                "own_domains": ["example.org"],
                "protected_names": ["Cat Carter"],
                "exempt_recipients": ["postmaster@"],
            },
        }
        with train(Daemon(tmp_path_factory.mktemp("recipients"), **sections)) as daemon:
            daemon.post(f"/v1/lists/block?entry=blocked.example&user={ANN}")
            yield host, daemon, mailboxes


@pytest.fixture(scope="module", params=["after-queue", "before-queue", "lmtp", "milter"])
def site(running, request):
    host, daemon, mailboxes = running
    host.run(f"spamd postfix {request.param} | sh", daemon)
    return Site(host, daemon, mailboxes, request.param)


def ham_from(sender, number=0):
    return re.sub(rb"From: .*\r", b"From: %s\r" % sender.encode(), sample("ham", number))


def test_adding_the_postmaster_lifts_nothing_for_the_others_and_the_postmaster_still_gets_it(site):
    for_postmaster = "spam" if site.way == "milter" else "ham"
    assert site.verdicts(sample("spam"), [ANN, POSTMASTER, BOB]) == ["spam", for_postmaster, "spam"]
    if site.way in ("milter", "before-queue"):
        assert site.host.send(sample("spam"), recipients=[ANN, BOB]).startswith("550")


def test_each_recipients_row_says_what_the_headers_of_their_copy_say(site):
    recipients, since = [ANN, "Bob+news@example.org", POSTMASTER], time.time()
    copies = site.copies(ham_from("news@blocked.example", 9), recipients, sender="list@blocked.example")

    def traced(query):
        return site.daemon.request("GET", f"/v1/trace?since={since}&{query}")[1]["rows"]

    wait_until(lambda: len(traced("sender=list@blocked.example")) == 3, "the rows")
    for recipient in recipients:
        [row], header = traced(f"recipient={recipient}"), copies[recipient].header
        assert ([row["verdict"]], [row["id"]]) == (header("X-Spamd-Verdict"), header("X-Spamd-Id"))
        assert [row["reason"]] == (header("X-Spamd-Reason") or ["model"])
        assert f"score={row['score']:.1f} " in header("X-Spam-Status")[0]
        assert (row["recipient"], row["outcome"]) == (recipient, "delivered")
        assert f"{row['queue_id']}: " in site.host.log()
    assert traced(f"recipient={ANN}")[0]["reason"] == "blocked"


def test_one_users_block_holds_beside_a_second_recipient(site):
    for_bob = "spam" if site.way == "milter" else "ham"
    assert site.verdicts(ham_from("news@blocked.example"), [BOB, ANN]) == [for_bob, "spam"]


def test_a_users_mail_to_a_colleague_is_judged_but_never_called_impersonation(site):
    assert site.verdicts(FORGED + spam_from(CAT), [ANN], **AS_CAT) == ["spam"]
    assert site.verdicts(ham_from("Cat Carter <cat@example.com>"), [ANN], **AS_CAT) == ["ham"]


def test_mail_that_leaves_stays_untagged_and_shows_neither_address_nor_login(site):
    copies = site.copies(spam_from(CAT, 1), [ANN, OUTSIDER], **AS_CAT)
    assert b"X-Spam" not in copies[OUTSIDER].data and STRANGER.encode() not in copies[OUTSIDER].data
    has_one_copy = site.way in ("milter", "before-queue")
    assert copies[ANN].header("X-Spamd-Verdict") == ([] if has_one_copy else ["spam"])
    assert "ham" not in site.verdicts(FORGED + spam_from(CAT, 2), [ANN, OUTSIDER], **AS_CAT)[0]


def test_an_outsider_cannot_pass_for_a_user(site):
    message = FORGED + HIDDEN + ham_from("Cat Carter <cat@example.com>", 1)
    copies = site.copies(message, [ANN, POSTMASTER], sender=CAT)
    assert copies[ANN].header("X-Spamd-Reason") == ["impersonation"]


def test_a_report_teaches_under_the_login_that_postfix_hides(site):
    report = FORGED + forwarded(sample("spam", 70 + len(site.way)))
    before = site.daemon.log().count(f"user={CAT} result=")
    assert site.host.send(report, recipients=[REPORT], port=587, user=CAT, sender=BOB).startswith("250")
    wait_until(lambda: site.daemon.log().count(f"user={CAT} result=") > before, "the report")
    assert "1 learned as spam" in site.daemon.log().rpartition(f"user={CAT} result=")[2]


def test_a_stolen_account_is_deferred_until_the_postmaster_lifts_the_limit(site):
    thief, victims = f"{site.way}@example.org", [f"user{number}@example.org" for number in range(100)]
    signed_in = {"port": 587, "user": thief, "sender": thief}
    site.copies(spam_from(thief, 3), victims, **signed_in)
    accounts = map(json.loads, site.daemon.run("accounts", "--json").stdout.splitlines())
    assert {each["user"]: each["state"] for each in accounts}[thief] == "limited"

    deferrals = site.host.log().count("cannot be accepted now")
    reply = site.host.send(spam_from(thief, 4), recipients=[ANN], **signed_in)
    is_queued = site.way in ("after-queue", "lmtp")
    assert reply.startswith("250" if is_queued else "451")
    wait_until(lambda: site.host.log().count("cannot be accepted now") > deferrals, "the deferral")
    assert site.verdicts(ham_from(thief, 2), [BOB], **signed_in) == ["ham"]

    assert site.daemon.run("accounts", "lift", thief).returncode == 0
    site.mailboxes.delivered.clear()
    if is_queued:
        site.host.run("postqueue -f")
    else:
        site.host.send(spam_from(thief, 4), recipients=[ANN], **signed_in)
    assert site.mailboxes.wait_for(1)[0].recipients == [ANN]
