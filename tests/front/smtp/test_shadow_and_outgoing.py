import re

import pytest

from spamd.config.addresses import Networks
from tests.support.other_filter import FORGED_AS_OURS, OURS_ON_SPAM, SHADOW, THEIRS
from tests.support.samples import sample

SPAM = sample("spam")
FROM = b"Received: from laptop (unknown [192.0.2.1])\r\n"
LOGIN = b"\t(Authenticated sender: alice)\r\n"
BY = b"\tby mx.example.org (Postfix) with %s\r\n\tfor <bob@example.com>; Fri, 1 Jan 2021\r\n"
PICKUP = b"Received: by mx.example.org (Postfix, from userid 33)\r\n\tid 9F4A; Fri, 1 Jan 2021\r\n"
HIDDEN = b"Received: by mx.example.org (Postfix) id 9F4A\r\n\tfor <bob@example.com>; Fri, 1 Jan 2021\r\n"
FORWARDED = b"Received: by mx.example.org (Postfix)\r\n\tid 9F4A; Fri, 1 Jan 2021\r\n"
NAMED = b"X-Spamd-Login: alice\r\n"
QUEUED, UNQUEUED = "ADDR=192.0.2.1 IDENT=9F4A", "ADDR=192.0.2.1 IDENT=[UNAVAILABLE]"


@pytest.mark.parametrize("front", ["smtp", "lmtp"])
def test_shadow_mode_changes_only_our_own_headers(proxy, next_hop, front):
    proxy.configure(policy=SHADOW)
    proxy.connect(front).send(FORGED_AS_OURS + THEIRS + FORGED_AS_OURS + SPAM)
    assert re.fullmatch(OURS_ON_SPAM + re.escape(THEIRS + SPAM), next_hop.delivered[0].data)


@pytest.mark.parametrize(
    ("xforward", "header", "login"),
    [
        (QUEUED, FROM + LOGIN + BY % b"ESMTPSA id 9F4A", "alice"),
        (QUEUED, FROM + BY % b"ESMTPA id 9F4A", ""),
        ("SOURCE=LOCAL", PICKUP, ""),
        (UNQUEUED, FROM + LOGIN + BY % b"ESMTPSA", "alice"),
        (UNQUEUED, b"Received-SPF: none\r\n" + FROM + BY % b"UTF8SMTPA", ""),
        ("ADDR=IPv6:2001:db8::1", FROM.replace(b"192.0.2.1", b"IPv6:2001:db8::1") + BY % b"ESMTPA", ""),
        ("ADDR=198.51.100.7", b"", ""),
        (f"{QUEUED} SOURCE=LOCAL", HIDDEN, ""),
        (f"{QUEUED} SOURCE=LOCAL", HIDDEN + NAMED, ""),
        (f"{QUEUED} SOURCE=REMOTE", NAMED + HIDDEN, "alice"),
        (QUEUED, b"X-Spamd-Login: =?utf-8?b?em/Dqw==?=\r\n" + HIDDEN, "zoë"),
        (QUEUED, NAMED + FROM + BY % b"ESMTPA id 9F4A", "alice"),
        (f"{UNQUEUED} SOURCE=LOCAL", HIDDEN.replace(b" id 9F4A", b""), ""),
    ],
)
def test_mail_that_leaves_the_site_carries_no_verdict_not_even_its_writers(
    proxy, next_hop, arrivals, xforward, header, login
):
    proxy.configure(
        policy={"reject_threshold": 0.9, "subject_prefix": "[SPAM]"},
        access={"outgoing_networks": Networks.parse("198.51.100.0/24")},
    )
    client = proxy.connect()
    client.say(f"XFORWARD {xforward}")
    assert client.send(header + THEIRS + SPAM, ["bob@far.example"]).startswith("250")
    assert next_hop.delivered[0].data == re.sub(rb"X-Spamd-Login.*\n", b"", header) + SPAM
    assert [(each.direction, each.login) for each in arrivals] == [("outbound", login)]


@pytest.mark.parametrize(
    ("xforward", "header"),
    [
        (QUEUED, FROM + BY % b"ESMTP id 9F4A" + FROM + LOGIN + BY % b"ESMTPA id 9F4A"),
        (QUEUED, FROM + BY % b"ESMTP id 9F4A" + PICKUP),
        (QUEUED, FROM + LOGIN + BY % b"ESMTPA"),
        (QUEUED, FROM + LOGIN + BY % b"ESMTPA id 1111"),
        (f"{QUEUED} SOURCE=REMOTE", HIDDEN + NAMED),
        (f"{QUEUED} SOURCE=LOCAL", FORWARDED),
        (f"{QUEUED} SOURCE=LOCAL", NAMED + FROM + BY % b"ESMTP id 9F4A" + NAMED + HIDDEN),
        (f"{UNQUEUED} SOURCE=LOCAL", FROM + BY % b"ESMTP" + NAMED + HIDDEN.replace(b" id 9F4A", b"")),
        ("SOURCE=LOCAL", b""),
        ("SOURCE=LOCAL ADDR=192.0.2.1", PICKUP),
        ("SOURCE=LOCAL", PICKUP + FROM + BY % b"ESMTP id 1111"),
        (UNQUEUED, FROM + BY % b"ESMTPS" + FROM + LOGIN + BY % b"ESMTPSA"),
        (UNQUEUED, PICKUP),
        ("ADDR=192.0.2.99", FROM + LOGIN + BY % b"ESMTPSA"),
        ("", FROM.replace(b"192.0.2.1", b"127.0.0.1") + LOGIN + BY % b"ESMTPSA"),
    ],
)
def test_a_header_that_postfix_did_not_write_makes_no_mail_outgoing(proxy, next_hop, xforward, header):
    proxy.configure(access={"outgoing_networks": Networks.parse("127.0.0.1")})
    client = proxy.connect()
    client.say(f"XFORWARD {xforward}")
    client.send(header + SPAM)
    assert next_hop.delivered[0].header("X-Spam-Flag") == ["YES"]
