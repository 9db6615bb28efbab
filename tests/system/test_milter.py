"""The milter front behind real Postfix, set up by deploy/postfix/milter.main.cf."""

import email
import email.policy
import re
import signal
import smtplib
import tempfile
from pathlib import Path

import pytest

from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import wait_until
from tests.support.postfix import Postfix
from tests.support.samples import sample, train

FORGED = (
    b"X-Spam-Flag: NO\r\nx-spam-flag: no\r\nX-SPAM-Status: No,\r\n\tscore=-9\r\n"
    b"X-Spamd-Verdict : ham\r\nX-Spam-Flag:\r\n"
)


class Site:
    def __init__(self, daemon, postfix, hop):
        self.daemon, self.postfix, self.hop = daemon, postfix, hop

    def deliver(self, message, **envelope):
        self.hop.delivered.clear()
        reply = self.postfix.send(message, **envelope)
        assert reply.startswith("250"), reply
        self.queue_id = reply.split()[-1]
        return self.hop.wait_for(1)[0]

    def reload(self, **sections):
        reloads = self.daemon.log().count("reloaded")
        self.daemon.configure(**sections)
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.daemon.log().count("reloaded") > reloads, "the reload")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with (
        train(Daemon(tmp_path_factory.mktemp("milter"), milter={})) as daemon,
        NextHop() as hop,
        Postfix(hop.port, snippets=["milter"], ports={11332: daemon.ports["milter"]}) as postfix,
    ):
        yield Site(daemon, postfix, hop)


@pytest.fixture
def site(running):
    running.reload(policy={"subject_prefix": "", "reject_threshold": "off"})
    return running


def below_postfixs_header(delivery):
    return re.split(rb"(?m)^Received: .*\n(?:\t.*\n)+", delivery.data, maxsplit=1)[1]


def test_our_headers_go_on_top_and_forged_ones_go(site):
    message = sample("spam") + b"X-Spam-Flag: in the body\r\n.dot\r\n\xe9t\xe9\r\n"
    delivery = site.deliver(FORGED + message.replace(b"To: ", FORGED + b"To: "))
    assert delivery.data.startswith(b"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=")
    assert delivery.header("X-Spamd-Verdict") == ["spam"]
    assert below_postfixs_header(delivery) == message


def test_one_log_line_has_the_queue_id(site):
    identity = site.deliver(sample("ham", 1)).header("X-Spamd-Id")[0]
    [line] = [line for line in site.daemon.log().splitlines() if identity in line]
    assert f"front=milter queue_id={site.queue_id} id={identity} verdict=ham" in line


def test_one_connection_carries_aborted_rejected_and_accepted_messages(site):
    site.reload(policy={"reject_threshold": 0.9})
    site.hop.delivered.clear()
    with smtplib.SMTP("127.0.0.1", site.postfix.port) as client:
        client.ehlo()
        client.mail("bob@example.com")
        client.rcpt("carol@example.org")
        client.rset()
        client.sendmail("", "alice@example.org", sample("ham", 2))
        with pytest.raises(smtplib.SMTPDataError) as refusal:
            client.sendmail("bob@example.com", "alice@example.org", sample("spam", 2))
        client.sendmail("bob@example.com", "alice@example.org", sample("ham", 3))
    assert refusal.value.args == (550, b"5.7.1 Message rejected as spam")
    assert set(map(below_postfixs_header, site.hop.wait_for(2))) == {sample("ham", 2), sample("ham", 3)}
    assert site.daemon.metric("spamd_refusals_total", reason="spam") == 1


@pytest.mark.parametrize(
    ("field", "shown"),
    [
        (b"Subject: cheap\r\n pills\r\n", "[Спам] cheap pills"),
        (b"SUBJECT:=?utf-8?q?caf=C3=A9?=\r\n", "[Спам] café"),
        (b"Subject:\r\n", "[Спам]"),
        (b"", "[Спам]"),
    ],
)
def test_a_prefixed_subject_reads_well_and_keeps_the_identity(site, field, shown):
    site.reload(policy={"subject_prefix": "[Спам]"})
    delivery = site.deliver(re.sub(rb"Subject: .*\n", field, sample("spam", 4)))
    assert email.message_from_bytes(delivery.data, policy=email.policy.default).get_all("Subject") == [shown]
    assert [site.daemon.post("/v1/classify", delivery.data)["id"]] == delivery.header("X-Spamd-Id")


def test_a_large_message_arrives_intact(site):
    message = sample("ham", 5) + b"agenda budget meeting minutes review draft\r\n" * 100_000
    delivery = site.deliver(message)
    assert delivery.header("X-Spamd-Verdict") == ["ham"]
    assert below_postfixs_header(delivery) == message


def test_protocol_2_works_on_a_unix_socket_and_mail_waits_while_spamd_is_away(tmp_path):
    with tempfile.TemporaryDirectory() as folder, NextHop() as hop:
        Path(folder).chmod(0o755)
        address = f"unix:{folder}/milter"
        main = f"smtpd_milters = {address}\nmilter_protocol = 2"
        with Postfix(hop.port, snippets=["milter"], main=main) as postfix:
            with Daemon(tmp_path, milter={"listen": address}, access={"socket_mode": "0666"}):
                assert postfix.send(FORGED + sample("spam")).startswith("250")
            assert postfix.send(sample("ham")).startswith("451")
            [delivery] = hop.wait_for(1)
    assert b"\r\nX-Spamd-Verdict: unscored\r\n" in delivery.data
    assert below_postfixs_header(delivery) == sample("spam")
