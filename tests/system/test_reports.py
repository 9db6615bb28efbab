"""Report addresses behind a real Postfix, with Dovecot checking passwords."""

import base64
import json
import re

import pytest

from tests.support.daemon import Daemon
from tests.support.dovecot import Dovecot
from tests.support.nexthop import NextHop
from tests.support.ports import free_port, wait_until
from tests.support.postfix import Postfix
from tests.support.redis import RedisServer
from tests.support.samples import sample
from tests.support.smtpclient import Client, forwarded

ADDRESSES = {"spam_address": "spam@reports.example.org", "ham_address": "ham@reports.example.org"}
SPAM_ADDRESS, HAM_ADDRESS = ADDRESSES.values()
ALICE = "alice@example.org"


class Site:
    """Port 25 has the after-queue filter and offers AUTH. `submission` is like port 587."""

    def __init__(self, redis, daemon, postfix, outside, submission):
        self.redis, self.daemon, self.postfix = redis, daemon, postfix
        self.outside, self.submission = outside, submission

    def report(self, port, message, address):
        with Client(port) as client:
            password = base64.b64encode(f"\0{ALICE}\0secret".encode()).decode()
            assert client.say(f"AUTH PLAIN {password}").startswith("235")
            return client.send(message, [address], sender="whatever@example.com").split()[-1]

    def outcome(self, queue_id, status="sent|bounced"):
        """What spamd said, from Postfix's log. A filter gives the message a second queue id."""

        def find():
            log = self.postfix.log()
            ids = "|".join([queue_id, *re.findall(rf"(\w+): client=.*orig_queue_id={queue_id}", log)])
            return re.search(rf"spamd-reports/lmtp.* (?:{ids}): .*status=(?:{status}) (.*)", log)

        return wait_until(find, "the report's delivery")[1]

    def lessons(self):
        return json.loads(self.daemon.run("stats", "--json").stdout)["lessons"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, submission, relay = tmp_path_factory.mktemp("reports"), free_port(), free_port()
    with RedisServer(folder / "redis") as redis, NextHop() as outside:
        daemon = Daemon(folder, smtp={"relay": relay}, reports=ADDRESSES, store={"url": redis.url})
        dovecot = Dovecot(daemon.ports["http"])
        with dovecot.config.open("a") as config:
            config.write("service auth {\n  unix_listener postfix {\n    mode = 0666\n  }\n}\n")
        main = [
            "smtpd_sasl_auth_enable = yes",
            "smtpd_sasl_type = dovecot",
            f"smtpd_sasl_path = {dovecot.folder}/run/postfix",
            "enable_long_queue_ids = yes",
            "virtual_alias_maps = inline:{ back-door@example.org=spam@reports.example.org }",
        ]
        postfix = Postfix(
            outside.port,
            snippets=["after-queue", "reports"],
            ports={10025: daemon.ports["smtp"], 10026: relay, 10027: daemon.ports["reports"]},
            main="\n".join(main),
            master=f"127.0.0.1:{submission} inet n - n - - smtpd",
        )
        with daemon, dovecot, postfix:
            yield Site(redis, daemon, postfix, outside, submission)


def test_a_signed_in_user_teaches_each_attachment_under_that_login(site):
    first, second = sample("spam", 1), sample("spam", 2)
    assert "2 learned as spam" in site.outcome(
        site.report(site.submission, forwarded(first, second), SPAM_ADDRESS)
    )
    assert "1 relabelled as ham" in site.outcome(
        site.report(site.postfix.port, forwarded(second), HAM_ADDRESS)
    )
    assert site.daemon.post(f"/v1/feedback/spam?user={ALICE}", first)["result"] == "unchanged"
    assert site.daemon.post(f"/v1/feedback/ham?user={ALICE}", second)["result"] == "unchanged"
    assert site.daemon.post(f"/v1/feedback/forget?user={ALICE}", forwarded(second))["result"] == "unchanged"


def test_an_outsider_who_forges_a_local_sender_teaches_nothing(site):
    lessons = site.lessons()
    old_queue_id = site.report(site.submission, sample("ham"), "friend@example.com")
    [genuine] = site.outside.wait_for(1)
    copied_proof = genuine.data.removesuffix(sample("ham"))
    assert b"(Authenticated sender: alice@example.org)" in copied_proof
    for port in site.postfix.port, site.submission:
        with Client(port, hello=None) as client:
            client.say(f"EHLO (Authenticated sender: {ALICE})")
            assert client.say(f"XFORWARD IDENT={old_queue_id}").startswith("550")
            assert client.say(f"MAIL FROM:<{ALICE}> AUTH={ALICE}").startswith("250")
            assert client.say(f"RCPT TO:<{SPAM_ADDRESS}>").startswith("554")
            # An alias gets round Postfix's check, which leaves spamd's own.
            assert client.say("RCPT TO:<back-door@example.org>").startswith("250")
            queue_id = client.data(copied_proof + forwarded(sample("ham", 3))).split()[-1]
        assert "550 5.7.1" in site.outcome(queue_id)
    assert site.lessons() == lessons


def test_a_report_waits_in_the_queue_while_the_store_is_away(site):
    site.redis.stop()
    queue_id = site.report(site.submission, forwarded(sample("spam", 4)), SPAM_ADDRESS)
    assert "451 4.3.0" in site.outcome(queue_id, "deferred")
    site.redis.start()
    assert "1 learned as spam" in site.outcome(queue_id)
