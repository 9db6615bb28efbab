import pytest

from spamd.config.addresses import Networks
from spamd.core import Label
from spamd.errors import StoreUnavailable
from spamd.front.smtp.reports import signed_in_user
from spamd.mail.reader import read_mail
from tests.support.samples import sample
from tests.support.smtpclient import forwarded

FROM = b"Received: from laptop (unknown [192.0.2.1])\r\n"
TLS = b"\t(using TLSv1.3 with cipher X (256/256 bits)\r\n\t key-exchange X25519)\r\n"
LOGIN = b"\t(Authenticated sender: alice)\r\n"
BY = b"\tby mx.example.org (Postfix) with %s id %s\r\n\tfor <spam@example.org>; Fri, 1 Jan 2021\r\n"
PROOF = FROM + LOGIN + BY % (b"ESMTPA", b"9F4A")
OUTSIDER = FROM + BY % (b"ESMTP", b"9F4A")


@pytest.mark.parametrize(
    ("header", "user"),
    [
        (PROOF, "alice"),
        (FROM + TLS + LOGIN + BY % (b"UTF8SMTPSA", b"9F4A"), "alice"),
        (FROM + LOGIN + b"\tby mx (Postfix (Debian)) with ESMTPSA id 9F4A;\r\n\tFri\r\n", "alice"),
        (b"X-Spam-Flag: NO\r\n" + FROM + BY % (b"ESMTP", b"77") + PROOF, "alice"),
        (OUTSIDER, None),
        (OUTSIDER + PROOF, None),
        (FROM + LOGIN + BY % (b"ESMTPA", b"9F4A1"), None),
        (FROM + b'\t(Client CN "(Authenticated sender: alice)")\r\n' + BY % (b"ESMTPSA", b"9F4A"), None),
        (FROM + BY % (b"ESMTP", b"77") + LOGIN + BY % (b"ESMTPA", b"9F4A"), None),
        ((FROM + BY % (b"ESMTP", b"77")) * 4 + PROOF, None),
        (b"Subject: x\r\n\r\n" + PROOF, None),
    ],
)
def test_only_the_header_that_postfix_wrote_names_the_user(header, user):
    assert signed_in_user(header + b"\r\nbody\r\n", "9F4A") == user


@pytest.fixture
def report(proxy):
    proxy.configure(reports={"spam_address": "spam@example.org", "ham_address": "ham@example.org"})

    def send(message, recipients=("Spam@Example.org",)):
        client = proxy.connect("reports")
        client.say("XFORWARD IDENT=9F4A")
        return client.send(message, recipients)

    return send


def taught(proxy, *messages):
    identities = [read_mail(message).identity for message in messages]
    lessons = [
        proxy.run(proxy.context.service.lessons.current(each, "alice")).result() for each in identities
    ]
    return [lesson and lesson.label for lesson in lessons]


def test_each_attached_message_is_taught_and_the_wrapper_is_not(proxy, report):
    first, second = sample("spam", 1), sample("spam", 2)
    wrapper = PROOF + forwarded(first, second)
    assert report(wrapper) == ["250 2.0.0 2 learned as spam"]
    assert report(wrapper) == ["250 2.0.0 2 unchanged as spam"]
    assert report(PROOF + forwarded(second), ["ham@example.org"]) == ["250 2.0.0 1 relabelled as ham"]
    assert taught(proxy, first, second, wrapper) == [Label.SPAM, Label.HAM, None]


def test_a_report_that_cannot_be_used_says_why(proxy, report):
    spam = sample("spam")
    assert "as an attachment" in report(PROOF + spam)[0]
    assert "sign in" in report(OUTSIDER + forwarded(spam))[0]
    assert "not to both" in report(PROOF + forwarded(spam), ["spam@example.org", "ham@example.org"])[1]
    assert report(PROOF + forwarded(spam), ["alice@example.org"]).startswith("550 5.1.1")
    assert taught(proxy, spam) == [None]


def test_an_untrusted_peer_cannot_vouch_for_a_user(proxy, report):
    proxy.configure(access={"trusted_networks": Networks.parse("192.0.2.0/24")})
    assert report(PROOF + forwarded(sample("spam")))[0].startswith("550 5.7.1")


def test_attachments_past_the_limit_are_not_dropped_in_silence(proxy, report):
    messages = [b"Subject: %d\r\n\r\nprize\r\n" % number for number in range(1_001)]
    assert report(PROOF + forwarded(*messages))[0].startswith("552")
    assert taught(proxy, *messages) == [Label.SPAM] * 1_000 + [None]


def test_a_report_waits_while_the_store_is_away(proxy, report, monkeypatch):
    def away(*_):
        raise StoreUnavailable("away")

    monkeypatch.setattr("spamd.filter.Filter.teach", away)
    assert report(PROOF + forwarded(sample("spam")))[0].startswith("451")
