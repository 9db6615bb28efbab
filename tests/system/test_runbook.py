"""docs/start/runbook.md from top to bottom, on a stock host that has rspamd."""

import itertools
import signal
import smtplib

import pytest

from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.ports import free_port, wait_until
from tests.support.samples import sample
from tests.support.stock import SENDERS, StockHost, printed_commands, spam_from

pytestmark = pytest.mark.slow

FORGERY = spam_from("boss@example.org")
"""Both filters flag this. rspamd has no statistics here, so other spam is flagged by spamd alone."""
FORGED_BANK = b"From: bank@example.com\r\n" + sample("ham").partition(b"\r\n")[2]
"""It reads like wanted mail, and fails its domain's DMARC policy. Only rspamd flags it."""
_users = itertools.count()


def folder_of(dovecot, delivery):
    """Where Dovecot's recipe files what Postfix has delivered."""
    with smtplib.LMTP("127.0.0.1", dovecot.lmtp_port) as lmtp:
        lmtp.sendmail("sender@example.com", [user := f"user{next(_users)}"], delivery.data)
    with dovecot.login(user) as mailboxes:
        [folder] = [name for name in ("INBOX", "Junk") if mailboxes.messages(name)]
    return folder


def set_policy(daemon, **keys):
    reloads = daemon.log().count("reloaded")
    daemon.configure(policy=keys)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.log().count("reloaded") > reloads, "the reload")


def test_a_site_trains_shadows_compares_goes_live_and_rolls_back(tmp_path):
    policy = {"shadow": True, "reject_threshold": 0.9, "subject_prefix": "[SPAM]"}
    daemon = Daemon(tmp_path, milter={}, policy=policy, senders=SENDERS)

    def follow(step, page="docs/start/runbook.md"):
        return host.run(printed_commands(page, step), daemon).stdout

    def filed():
        """The folders of the forged bank's mail, of spam that only spamd knows, and of wanted mail."""
        messages = FORGED_BANK, sample("spam", 2), sample("ham", 2)
        return [folder_of(dovecot, host.deliver(each)) for each in messages]

    by_rspamd, by_both = ["Junk", "INBOX", "INBOX"], ["Junk", "Junk", "INBOX"]
    with StockHost() as host, Dovecot(free_port()) as dovecot:
        (host.etc / "rspamd/override.d/milter_headers.conf").unlink()  # As installed, it writes only X-Spam.
        host.fill_maildir()
        host.restart("rspamd")
        host.run("postconf smtpd_milters=inet:127.0.0.1:11332; postfix reload")
        before = host.settings()
        assert filed() == by_rspamd
        follow("1. Train")

        with daemon:
            assert "ok    a test message" in follow("2. Shadow")
            shadowed = host.deliver(b"X-Spamd-Verdict: ham\r\n" + FORGERY)
            assert (shadowed.header("X-Spam"), shadowed.header("X-Spamd-Verdict")) == (["Yes"], ["spam"])
            assert not shadowed.header("X-Spam-Flag")
            assert (
                shadowed.data.endswith(FORGERY.partition(b"\r\n\r\n")[2]) and b"[SPAM]" not in shadowed.data
            )

            missed = host.deliver(sample("spam", 1), sender="sender1@deals.example")
            assert (missed.header("X-Spam"), missed.header("X-Spamd-Verdict")) == ([], ["spam"])
            daemon.post("/v1/feedback/spam?user=alice@example.org", missed.data)
            wait_until(
                lambda: daemon.metric("spamd_disagreements", flagged_by="spamd", right="spamd") == 1,
                "the comparison",
            )
            assert filed() == by_rspamd
        assert host.deliver(FORGERY).header("X-Spam") == ["Yes"]

        with daemon:
            set_policy(daemon, shadow=False, reject_threshold="off")
            assert "ok    a test message" in follow("4. Go live")
            live = host.deliver(FORGERY)
            assert (live.header("X-Spam"), live.header("X-Spam-Flag")) == ([], ["YES"])
            assert filed() == by_both
            assert host.deliver(FORGED_BANK).header("X-Spamd-Reason") == ["upstream"]

            (host.folder / "message.eml").write_bytes(live.data)
            answer = follow("Why a message got its verdict", "docs/operate/reasons.md")
            assert "message.eml" in answer and "alice@example.org" in answer, answer

            set_policy(daemon, shadow=True)
            assert filed() == by_rspamd
        follow("5. Roll back")
        assert filed() == by_rspamd
        assert host.settings() == before
        assert host.deliver(FORGERY).header("X-Spamd-Verdict") == []
