"""Exim's spam condition, set up by deploy/exim."""

import re
from urllib.parse import quote

import pytest

from tests.support.daemon import Daemon
from tests.support.exim import Exim
from tests.support.nexthop import NextHop
from tests.support.other_filter import FORGED_AS_OURS, OURS_ON_SPAM, SHADOW, THEIRS
from tests.support.samples import sample, train
from tests.support.smtpclient import Client

FORGED = b"X-Spam-Flag: NO\r\nx-spamd-verdict: ham\r\nX-Spam-Level: ${lc:A}\r\n\t*: *\r\nX-SPAM-Odd : no\r\n"


@pytest.fixture
def hop():
    with NextHop() as hop:
        yield hop


def deliver(exim, hop, message, **envelope):
    assert exim.send(message, **envelope).startswith("250"), exim.log()
    hop.delivered.clear()
    exim.deliver()
    return hop.wait_for(1)[0]


def test_exim_tags_mail_with_each_users_verdict_and_removes_forged_headers(tmp_path, hop):
    with train(Daemon(tmp_path, spamc={})) as daemon, Exim(hop.port, daemon.ports["spamc"]) as exim:
        spam = deliver(exim, hop, FORGED + sample("spam"))
        identity = daemon.post("/v1/classify", sample("spam"))["id"]
        assert re.fullmatch(
            rb"X-Spam-Flag: YES\r\nX-Spam-Status: Yes, score=[\d.]+ required=2.2\r\n"
            rb"X-Spamd-Verdict: spam\r\nX-Spamd-Probability: [\d.]+\r\nX-Spamd-Id: %s\r\n"
            rb"X-Spamd-Reason: model\r\nReceived: .*\n(\t.*\n)+%s"
            % (identity.encode(), re.escape(sample("spam"))),
            spam.data,
        ), spam.data
        assert deliver(exim, hop, sample("ham")).header("X-Spam-Flag") == ["NO"]

        awkward = ['"b:false"', "SRS0=a/b=cd=example.com=c", "/d//defer_ok/", '"e/:/, <f>"', "${lc}`|#%"]
        opinions = {"alice@example.org": "spam"} | {f"{name}@example.org": "ham" for name in awkward}
        for user, label in opinions.items():
            daemon.post(f"/v1/feedback/{label}?user={quote(user, safe='')}", spam.data)
        for user, label in opinions.items():
            assert deliver(exim, hop, sample("spam"), recipients=[user]).header("X-Spamd-Verdict") == [label]

        daemon.post("/v1/lists/block?entry=office.example&user=ann@example.org")
        both = deliver(exim, hop, sample("ham"), recipients=['"e/:/, <f>"@example.org', "ann@example.org"])
        assert both.header("X-Spamd-Reason") == ["blocked"]
        crowd = [f"colleague{number}@example.org" for number in range(20)]
        for last, reason in ("ann@example.org", "blocked"), ("bob@example.org", "model"):
            copy = deliver(exim, hop, sample("ham"), recipients=[*crowd, last])
            assert copy.header("X-Spamd-Reason") == [reason]


def test_exim_rejects_by_spamds_policy_and_defers_while_spamd_is_away(tmp_path, hop):
    daemon = Daemon(tmp_path, policy={"reject_threshold": 0.9}, access={"socket_mode": "0666"})
    exim = Exim(hop.port)
    daemon.configure(spamc={"listen": f"unix:{exim.spamd_socket}"})
    with exim:
        with daemon:
            untrained = deliver(exim, hop, sample("spam"))
            assert untrained.header("X-Spamd-Verdict") == ["unscored"]
            assert untrained.header("X-Spamd-Probability") == []
        assert exim.send(sample("ham")).startswith("451")
        with train(daemon):
            assert exim.send(sample("spam")) == "550 5.7.1 Message rejected as spam"
            assert exim.send(sample("ham"), recipients=["a@example.org", "b@example.org"]).startswith("250")


def test_exim_keeps_the_other_filters_verdict_in_shadow_mode_but_never_a_users_own(tmp_path, hop):
    daemon = train(Daemon(tmp_path, spamc={}, policy=SHADOW))
    received, message = rb"Received: .*\n(\t.*\n)+", re.escape(THEIRS + sample("spam"))
    with Exim(hop.port, daemon.ports["spamc"]) as exim:
        with daemon:
            shadowed = deliver(exim, hop, FORGED_AS_OURS + THEIRS + sample("spam"))
        assert re.fullmatch(OURS_ON_SPAM + received + message, shadowed.data)
        with Client(exim.port) as client:
            assert client.sign_in("alice").startswith("235")
            assert client.send(FORGED + sample("spam")).startswith("250")
        exim.deliver()
        assert re.fullmatch(received + re.escape(sample("spam")), hop.wait_for(2)[1].data)
