"""Postfix, then spamd over LMTP, then Dovecot."""

import re

from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.nexthop import NextHop
from tests.support.postfix import Postfix
from tests.support.samples import sample, train

SPAM = sample("spam")


def test_each_mailbox_gets_its_owners_verdict(tmp_path):
    daemon = train(Daemon(tmp_path, lmtp={}))
    main = "relay_domains =\nvirtual_mailbox_domains = example.org"
    with NextHop() as outside, Dovecot(daemon.ports["http"]) as dovecot:
        daemon.configure(lmtp={"relay": f"unix:{dovecot.lmtp_socket}"})
        postfix = Postfix(outside.port, snippets=["lmtp"], ports={10024: daemon.ports["lmtp"]}, main=main)
        with daemon, postfix:
            daemon.post("/v1/feedback/ham?user=bob@example.org", SPAM)
            daemon.post("/v1/feedback/spam?user=alice@example.org", SPAM)
            reply = postfix.send(SPAM, recipients=["alice@example.org", "bob@example.org"])
            for user, folder, verdict in [("alice", "Junk", b"spam"), ("bob", "INBOX", b"ham")]:
                with dovecot.login(f"{user}@example.org") as mailboxes:
                    message = mailboxes.wait_for(folder)
                assert re.findall(rb"X-Spamd-Verdict: (\w+)", message) == [verdict]
                assert message.endswith(SPAM)
        assert f"front=lmtp queue_id={reply.split()[-1]}" in daemon.log()
        assert outside.delivered == []
