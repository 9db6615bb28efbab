"""The envelope and the message reach the next hop as they came."""

import random

import pytest

from tests.support.checks import AWAY, always_find
from tests.support.samples import sample
from tests.support.smtpclient import stuffed, without_verdict

HAM, SPAM = sample("ham"), sample("spam")


def test_mail_is_tagged_and_gets_the_reply_of_the_next_hop(proxy, next_hop):
    assert proxy.send(HAM) == proxy.send(SPAM) == "250 2.0.0 Ok: queued as 4NEXT1"
    assert [each.header("X-Spamd-Verdict") for each in next_hop.delivered] == [["ham"], ["spam"]]
    assert [without_verdict(each.data) for each in next_hop.delivered] == [HAM, SPAM]
    assert proxy.count("messages_total", verdict="spam") == 1
    assert proxy.count("relay_seconds_count") == 2


@pytest.mark.parametrize(
    ("mail", "rcpt"),
    [
        ("MAIL FROM:<>", "RCPT TO:<Postmaster>"),
        ('MAIL FROM:<"bob  \\" smith>"@Example.COM>', 'RCPT TO:<"alice"@example.org>'),
        ("MAIL FROM:<b@c> RET=HDRS ENVID=Qq+2B", "RCPT TO:<a@b> NOTIFY=SUCCESS,DELAY ORCPT=rfc822;A@b"),
        ("MAIL from:<b@c> auth=<> size=900 body=8BITMIME X-NEW=1", "RCPT to: <a@[127.0.0.1]>"),
        ("MAIL FROM:<jörg@bücher.example> SMTPUTF8", "RCPT TO:<用户@例子.广告>"),
        ("MAIL FROM:<latin\udce9@example.com>", f"RCPT TO:<a@b> ORCPT=rfc822;{'+2B' * 400}"),
    ],
    ids=["null sender", "quoted", "dsn", "any case", "utf-8", "latin-1 and long"],
)
def test_the_envelope_is_untouched(proxy, next_hop, mail, rcpt):
    client = proxy.connect()
    assert [client.say(mail)[:3], client.say(rcpt)[:3], client.data(HAM)[:3]] == ["250"] * 3
    assert (next_hop.delivered[0].mail, next_hop.delivered[0].rcpts) == (mail, [rcpt])


BODIES = {
    "long line": b"x" * 300_000 + b"\r\n",
    "8-bit": bytes(range(14, 256)) + b"\0\r\n",
    "leading dots": b".\r\n..\r\n.a\r\n. \r\n.\r\n",
    "bare line ends": b"a\rb\nc\n..\n.d\r.e\r\r\n",
    "blank lines": b"\r\n\r\n\r\n",
    "quoted verdict": b"X-Spam-Flag: YES\r\n",
    "many chunks": b"".join(random.Random(1).choices([b".\r\n", b"..a\r\n", b"\r\n", b"b"], k=500_000))
    + b"\r\n",
}
WRECKS = {
    "empty": b"",
    "no header": b"just words\r\n",
    "no body": b"Subject: a\r\n",
    "dot first": b".\r\n",
    "deep": b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\r\n\r\n--%d\r\n" % (n, n) for n in range(3000)
    ),
}


@pytest.mark.parametrize(
    "message", [*(HAM + body for body in BODIES.values()), *WRECKS.values()], ids=[*BODIES, *WRECKS]
)
def test_the_bytes_survive(proxy, next_hop, message):
    assert proxy.send(message).startswith("250")
    assert without_verdict(next_hop.delivered[0].data) == message


@pytest.mark.parametrize("end", [b"\n.\n", b"\n.\r\n", b"\r.\r", b"\r.\r\n", b"\r\n.\n", b"\r\n.\r"])
def test_a_false_end_of_data_smuggles_no_second_message(proxy, next_hop, end):
    client = proxy.connect()
    client.start_data()
    client.write(
        HAM + b"one" + end + b"MAIL FROM:<boss@example.org>\r\nRCPT TO:<a@b>\r\nDATA\r\ntwo\r\n.\r\n"
    )
    assert client.reply().startswith("250")
    assert client.say("NOOP") == "250 OK"
    [delivery] = next_hop.delivered
    assert delivery.data.endswith(b"DATA\r\ntwo\r\n")
    assert b"." not in delivery.wire.splitlines()


def test_forged_verdicts_are_removed(proxy, next_hop):
    proxy.send(b"x-spamd-VERDICT: ham\r\nX-Spam-Status: No,\r\n\tscore=-99\r\n" + SPAM)
    assert without_verdict(next_hop.delivered[0].data) == SPAM
    assert next_hop.delivered[0].header("X-Spamd-Verdict") == ["spam"]


def test_pipelined_messages_are_answered_in_order(proxy, next_hop):
    next_hop.answer("RCPT", "550 5.1.1 Who?", when="nobody")
    envelope = b"MAIL FROM:<b@c>\r\nRCPT TO:<nobody@b>\r\nRCPT TO:<a@b>\r\nDATA\r\n"
    client = proxy.connect()
    client.write(envelope + stuffed(HAM) + envelope + stuffed(SPAM) + b"QUIT\r\n")
    assert [client.reply()[:3] for _ in range(12)] == ["250", "550", "250", "354", "250"] * 2 + ["221", ""]
    assert [without_verdict(each.data) for each in next_hop.delivered] == [HAM, SPAM]


def test_xforward_passes_on_for_one_message_and_names_it_in_the_log(proxy, next_hop, logged):
    client = proxy.connect()
    assert client.say("XFORWARD NAME=a.example ADDR=192.0.2.1").startswith("250")
    assert client.say("xforward ident=9F4A HELO=a+20b").startswith("250")
    client.send(HAM)
    client.send(SPAM)
    forwarded = "XFORWARD NAME=a.example ADDR=192.0.2.1 IDENT=9F4A HELO=a+20b"
    assert [each.xforward for each in next_hop.delivered] == [[forwarded], []]
    events = logged()
    lines = [(each["queue_id"], each["verdict"], each["result"]) for each in events]
    assert lines == [("9F4A", "ham", "250"), ("4NEXT1", "spam", "250")]
    assert events[0]["id"] == next_hop.delivered[0].header("X-Spamd-Id")[0]


def test_the_subject_prefix_is_for_spam_only(proxy, next_hop):
    proxy.configure(policy={"subject_prefix": "[SPAM]"})
    proxy.send(SPAM)
    proxy.send(HAM)
    spam, ham = (without_verdict(each.data) for each in next_hop.delivered)
    assert (spam, ham) == (SPAM.replace(b"Subject: ", b"Subject: [SPAM] "), HAM)


def test_spam_is_rejected_on_request_but_never_once_it_is_queued(proxy, next_hop):
    proxy.configure(policy={"reject_threshold": 0.9})
    client = proxy.connect()
    client.say("XFORWARD IDENT=[UNAVAILABLE]")
    assert client.send(SPAM) == "550 5.7.1 Message rejected as spam"
    assert "DATA" not in next_hop.commands
    assert client.send(HAM).startswith("250")
    client.say("XFORWARD IDENT=9F4A")
    assert client.send(SPAM).startswith("250")
    assert [each.header("X-Spam-Flag") for each in next_hop.delivered] == [["NO"], ["YES"]]
    assert proxy.count("refusals_total", reason="spam") == 1


def explode(*_):
    raise RuntimeError("secret words")


@pytest.mark.parametrize(
    "broken", ["spamd.scan.pipeline.tokenise", "spamd.mail.reader.MessageReader._advance"]
)
def test_a_fault_in_scanning_lets_the_mail_through_unscored(proxy, next_hop, monkeypatch, broken):
    monkeypatch.setattr(broken, explode)
    message = HAM + b"more\r\n" * 50_000
    assert proxy.send(message).startswith("250")
    assert next_hop.delivered[0].header("X-Spamd-Verdict") == ["unscored"]
    assert without_verdict(next_hop.delivered[0].data) == message


@pytest.mark.parametrize(
    "broken", ["proxy.Treatment.apply", "session.DataDecoder.feed", "session.MailPath.parse"]
)
def test_any_other_fault_is_temporary_and_tells_nothing(proxy, next_hop, monkeypatch, broken):
    monkeypatch.setattr(f"spamd.front.smtp.{broken}", explode)
    reply = proxy.send(HAM)
    assert reply.startswith("4")
    assert "secret" not in reply
    assert next_hop.delivered == []


def test_a_check_can_have_a_message_deferred(proxy, next_hop, trained):
    always_find(trained, AWAY)
    assert proxy.send(sample("ham")).startswith("451 4.7.1")
    assert next_hop.delivered == []
