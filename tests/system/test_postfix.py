"""The shipped snippets in a real Postfix, around the real daemon."""

import re
import signal

import pytest
import trustme

from tests.support.corpora import corpus
from tests.support.daemon import Daemon
from tests.support.nexthop import NextHop
from tests.support.ports import free_port, is_open, wait_until
from tests.support.postfix import Postfix, without_received
from tests.support.samples import sample, train
from tests.support.smtpclient import Client, for_smtp, without_verdict

HAM, SPAM = sample("ham"), sample("spam")
QUEUES = ["before-queue", "after-queue"]


@pytest.fixture
def mailbox():
    with NextHop() as hop:
        yield hop


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Trained, and set to reject. Its relay port is free for each test's Postfix to take."""
    relay = free_port()
    sections = {"smtp": {"relay": relay}, "policy": {"reject_threshold": 0.9}}
    with train(Daemon(tmp_path_factory.mktemp("daemon"), **sections)) as daemon:
        yield daemon


def around(daemon, mailbox, snippet, **options):
    ports = {10025: daemon.ports["smtp"], 10026: daemon.sections["smtp"]["relay"]}
    wait_until(lambda: not is_open(ports[10026]), "the last test's Postfix to leave the relay port")
    return Postfix(mailbox.port, snippets=[snippet], ports=ports, **options)


def as_sent(delivery):
    """Without what the two passes through Postfix and the one through spamd put on top."""
    return without_received(without_verdict(without_received(delivery.data)))


@pytest.mark.slow
@pytest.mark.parametrize("snippet", QUEUES)
def test_corpus_mail_is_filtered_and_a_correction_moves_similar_mail(
    tmp_path, mailbox, redis_server, snippet
):
    messages = corpus("spamassassin")
    (tmp_path / "index").write_text("".join(f"{label} {path}\n" for label, path in messages[:400]))
    daemon = Daemon(tmp_path, smtp={"relay": free_port()}, store={"url": redis_server.url})
    assert daemon.run("learn", "--index", tmp_path / "index").returncode == 0
    with daemon, around(daemon, mailbox, snippet) as postfix:

        def deliver(message):
            count = len(mailbox.delivered)
            assert postfix.send(for_smtp(message)).startswith("250")
            return mailbox.wait_for(count + 1)[count]

        judged = [(label, deliver(path.read_bytes())) for label, path in messages[400:440]]
        assert sum(each.header("X-Spamd-Verdict") == [label] for label, each in judged) >= 30

        spam = next(each for label, each in judged if [label] == ["spam"] == each.header("X-Spamd-Verdict"))
        next_issue = re.sub(rb"(?im)^Message-ID: <", b"Message-ID: <2", as_sent(spam)) + b"More soon.\r\n"
        before = deliver(next_issue)
        assert daemon.post("/v1/feedback/ham", spam.data)["result"] == "learned"
        assert daemon.post("/v1/feedback/ham", as_sent(spam))["result"] == "unchanged"
        after = deliver(next_issue)
        assert after.header("X-Spamd-Id") != spam.header("X-Spamd-Id")
        assert score(after) < score(before) - 1

        # The mailbox may have the last message before spamd has heard that Postfix took it.
        wait_until(lambda: daemon.log().count(" message ") >= 42, "the last message's log line")
        assert daemon.metric("spamd_messages_total") == daemon.metric("spamd_relay_seconds_count") == 42
        assert daemon.metric("spamd_feedback_total", label="ham", result="learned") == 1
        assert daemon.metric("spamd_corrections_total") == daemon.metric("spamd_store_up") == 1
        assert daemon.metric("spamd_relay_failures_total") == 0
        queue_ids = re.findall(r" message .*queue_id=(\S+)", daemon.log())
        assert len(queue_ids) == 42
        wait_until(lambda: all(f"{each}: client=" in postfix.log() for each in queue_ids), "Postfix's log")


def score(delivery):
    return float(re.search(r"score=(\S+)", delivery.header("X-Spam-Status")[0])[1])


@pytest.mark.parametrize("snippet", QUEUES)
def test_awkward_mail_arrives_as_it_was_sent(daemon, mailbox, snippet):
    message = HAM + b".\r\n..\r\ngr\xc3\xbc\xc3\x9fe \xff\r\n" + b"bulk\r\n" * 100_000
    rcpt = 'RCPT TO:<"a b"@example.org> NOTIFY=NEVER ORCPT=rfc822;Other@example.org'
    with around(daemon, mailbox, snippet) as postfix, Client(postfix.port) as client:
        assert client.say("MAIL FROM:<> BODY=8BITMIME SMTPUTF8 RET=HDRS ENVID=e1 AUTH=<>").startswith("250")
        assert client.say(rcpt).startswith("250")
        assert client.say("RCPT TO:<jörg@example.org>").startswith("250")
        assert client.data(b"X-Spam-Status: Yes\r\n" + message).startswith("250")
        [delivery] = mailbox.wait_for(1)
        wait_until(lambda: re.search(r"from-spamd/smtpd.* orig_client=unknown\[127", postfix.log()))
    assert as_sent(delivery) == message
    assert set(delivery.mail.split()) >= {"FROM:<>", "BODY=8BITMIME", "SMTPUTF8", "RET=HDRS", "ENVID=e1"}
    assert set(delivery.rcpts[0].split()) == set(rcpt.split())
    assert delivery.recipients[1] == "jörg@example.org"


def test_before_the_queue_the_sender_hears_each_refusal(daemon, mailbox):
    refuse_one = (
        "  -o { smtpd_recipient_restrictions = check_recipient_access inline:{no@example.org=REJECT} }"
    )
    with (
        around(daemon, mailbox, "before-queue", master=refuse_one) as postfix,
        Client(postfix.port) as client,
    ):
        assert client.send(SPAM) == "550 5.7.1 Message rejected as spam"
        assert client.send(HAM, ["alice@example.org", "no@example.org"]).startswith("554 5.7.1")
        assert client.data(HAM).startswith("250")
        assert [each.recipients for each in mailbox.wait_for(1)] == [["alice@example.org"]]


def test_before_the_queue_any_spacing_that_postfix_takes_is_taken(daemon, mailbox):
    with around(daemon, mailbox, "before-queue") as postfix, Client(postfix.port) as client:
        commands = "MAIL\tFROM:<bob@example.com>", " RCPT TO:<a@example.org>", "\trcpt\t to:\t<b@example.org>"
        assert [client.say(command)[:3] for command in commands] == ["250"] * 3
        assert client.data(HAM).startswith("250")
        assert mailbox.wait_for(1)[0].recipients == ["a@example.org", "b@example.org"]


def test_after_the_queue_the_settings_for_outgoing_mail_do_not_apply(tmp_path):
    access = {"networks": ["127.0.0.1"], "trusted_networks": ["127.0.0.1"]}
    daemon = Daemon(tmp_path, smtp={"relay": free_port()}, access=access)
    with NextHop(lmtp=True) as store, NextHop() as fallback:
        main = f"""
relay_transport = lmtp:inet:127.0.0.1:{store.port}
smtp_bind_address = 127.0.0.2
smtp_fallback_relay = [127.0.0.1]:{fallback.port}
smtp_header_checks = regexp:{{ {{/^To:/ IGNORE}} }}
smtp_body_checks = regexp:{{ {{/the/ IGNORE}} }}
"""
        with around(daemon, fallback, "after-queue", main=main) as postfix:
            assert postfix.send(HAM).startswith("250")
            wait_until(lambda: "status=" in postfix.log(), "the first attempt")
            assert fallback.delivered == []
            with daemon:
                assert as_sent(store.wait_for(1)[0]) == HAM


def test_after_the_queue_nothing_bounces(daemon, mailbox):
    shrinking = (HAM + b"padding\r\n" * lines for lines in range(2_200, 0, -10))
    with around(daemon, mailbox, "after-queue", main="message_size_limit = 20000") as postfix:
        assert postfix.send(SPAM).startswith("250")
        assert mailbox.wait_for(1)[0].header("X-Spam-Flag") == ["YES"]
        nearly_too_large = next(message for message in shrinking if postfix.send(message).startswith("250"))
        assert as_sent(mailbox.wait_for(2)[1]) == nearly_too_large


@pytest.mark.parametrize(("snippet", "while_away"), [("before-queue", "451"), ("after-queue", "250")])
def test_no_mail_is_lost_while_the_daemon_is_away(tmp_path, mailbox, snippet, while_away):
    daemon = Daemon(tmp_path, smtp={"relay": free_port()})
    with around(daemon, mailbox, snippet) as postfix:
        assert postfix.send(HAM)[:3] == while_away
        with daemon:
            if while_away == "451":
                postfix.send(HAM)
            assert mailbox.wait_for(1)[0].header("X-Spamd-Verdict") == ["unscored"]
    assert [as_sent(each) for each in mailbox.delivered] == [HAM]


def test_starttls_is_verified_from_postfix_and_back(tmp_path, mailbox):
    authority, relay = trustme.CA(), free_port()
    ca_file, cert_file = tmp_path / "ca.pem", tmp_path / "cert.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("mx.example.org").private_key_and_cert_chain_pem.write_to_path(cert_file)
    smtp = {"relay": relay, "relay_tls": True, "relay_tls_name": "mx.example.org", "relay_ca_file": ca_file}
    with Daemon(tmp_path, smtp=smtp | {"require_tls": True}, tls={"cert_file": cert_file}) as daemon:
        master = f"""
smtp inet n - n - - smtpd -o content_filter=spamd:[127.0.0.1]:{daemon.ports["smtp"]}
spamd unix - - n - - smtp -o smtp_tls_security_level=secure -o smtp_tls_CAfile={ca_file}
  -o smtp_tls_secure_cert_match=mx.example.org
127.0.0.1:{relay} inet n - n - - smtpd -o smtpd_tls_security_level=encrypt
  -o smtpd_tls_chain_files={cert_file}
"""
        with Postfix(mailbox.port, master=master) as postfix:
            postfix.send(HAM)
            [delivery] = mailbox.wait_for(1)
    assert b"with ESMTPS id" in delivery.data
    assert as_sent(delivery) == HAM


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_the_message_in_flight(tmp_path, mailbox, workers):
    daemon = Daemon(tmp_path, smtp={"relay": free_port()}, server={"workers": workers})
    with daemon, around(daemon, mailbox, "before-queue") as postfix, Client(postfix.port) as client:
        with Client(daemon.ports["smtp"]) as idle:
            client.start_data()
            client.write(HAM)
            daemon.process.send_signal(signal.SIGTERM)
            assert idle.reply().startswith("421")
        assert client.say(".").startswith("250")
        assert daemon.process.wait(60) == 0
        assert as_sent(mailbox.wait_for(1)[0]) == HAM
