import pytest

from spamd.core import Label
from spamd.mail.reader import read_mail
from tests.support.nexthop import DROP
from tests.support.samples import sample
from tests.support.smtpclient import stuffed, without_verdict

HAM, SPAM = sample("ham"), sample("spam")
TRIO = ["alice@example.org", "bob@example.org", "carol@example.org"]
TAKEN = "250 2.0.0 Ok: queued as 4NEXT1"


@pytest.fixture
def store(proxy):
    return proxy.relay_to(lmtp=True)


@pytest.fixture
def bob_wants_it(proxy):
    proxy.run(
        proxy.context.service.lessons.teach(read_mail(SPAM, learning=True), Label.HAM, TRIO[1], "http")
    ).result()
    proxy.run(
        proxy.context.service.lessons.teach(read_mail(SPAM, learning=True), Label.SPAM, TRIO[0], "http")
    ).result()


def verdicts(hop):
    return sorted(
        (name, *each.header("X-Spamd-Verdict")) for each in hop.delivered for name in each.recipients
    )


def test_each_recipient_has_a_reply(proxy, store):
    store.answer("END", "452 4.2.2 MailPath full", when="bob")
    client = proxy.connect("lmtp")
    assert client.send(HAM, [*TRIO, TRIO[0]]) == [TAKEN, "452 4.2.2 MailPath full", TAKEN, TAKEN]
    assert store.commands.count("DATA") == 1
    assert client.say("NOOP") == "250 OK"


def test_only_lhlo_opens_a_session(proxy):
    client = proxy.connect("lmtp")
    assert "DSN" not in client.offers
    assert [client.say("EHLO a")[:3], client.say("HELO a")[:3]] == ["500", "500"]


@pytest.mark.parametrize("lmtp", [True, False])
def test_each_recipient_has_a_verdict(proxy, bob_wants_it, lmtp):
    hop = proxy.relay_to(lmtp=lmtp)
    assert proxy.connect("lmtp").send(SPAM, TRIO) == [TAKEN] * 3
    assert verdicts(hop) == list(zip(TRIO, ["spam", "ham", "spam"], strict=True))
    assert {without_verdict(each.data) for each in hop.delivered} == {SPAM}


def test_smtp_refuses_nothing_that_one_recipient_wants(proxy, next_hop, bob_wants_it):
    proxy.configure(policy={"reject_threshold": 0.9})
    assert proxy.send(SPAM, TRIO) == TAKEN
    assert verdicts(next_hop) == list(zip(TRIO, ["spam", "ham", "spam"], strict=True))


def test_spam_is_tagged_and_never_bounced_even_without_a_queue_id(proxy, store, bob_wants_it):
    proxy.configure(policy={"reject_threshold": 0.9})
    assert proxy.connect("lmtp").send(SPAM, TRIO[:2]) == [TAKEN] * 2
    assert verdicts(store) == [(TRIO[0], "spam"), (TRIO[1], "ham")]


def test_a_recipient_refused_on_the_second_asking_hears_so(proxy, store, bob_wants_it):
    client = proxy.connect("lmtp")
    client.start_data(TRIO[:2])
    store.answer("RCPT", "450 4.2.1 Moving", when="alice")
    client.write(stuffed(SPAM))
    assert [client.reply(), client.reply()] == ["450 4.2.1 Moving", TAKEN]


@pytest.mark.parametrize("fault", [DROP, "421 4.3.2 Going down"])
def test_replies_before_a_failure_still_hold(proxy, store, fault):
    store.answer("END", fault, when="bob")
    assert [reply[:3] for reply in proxy.connect("lmtp").send(HAM, TRIO)] == ["250", "451", "451"]


def test_a_refusal_of_the_whole_message_is_given_to_each(proxy, store):
    proxy.configure(limits={"max_message_bytes": 1000})
    store.answer("DATA", "451 4.3.0 Not now")
    client = proxy.connect("lmtp")
    assert client.send(HAM, TRIO) == ["451 4.3.0 Not now"] * 3
    assert [reply[:3] for reply in client.send(HAM * 3, TRIO)] == ["552"] * 3


@pytest.mark.parametrize(
    ("bob", "carol", "heard"),
    [
        (None, None, "250"),
        ("552 Full", None, "552"),
        (None, "452 Full", "452"),
        ("552 No", "452 Full", "452"),
    ],
)
def test_smtp_in_front_of_lmtp_hides_no_failure(proxy, store, bob, carol, heard):
    store.answer("END", bob, when="bob")
    store.answer("END", carol, when="carol")
    assert proxy.send(HAM, TRIO)[:3] == heard


def test_unix_sockets_on_both_sides(proxy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    store = proxy.relay_to(lmtp=True, path=folder / "out")
    assert proxy.connect("lmtp", path=folder / "in").send(HAM) == [TAKEN]
    assert without_verdict(store.delivered[0].data) == HAM
