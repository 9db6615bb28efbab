"""Recent mail as two workers on one store record it, and searching it."""

import pytest

from spamd.core import Arrival, Label
from spamd.journal.searching import Query, copies, rulings_of, search
from spamd.mail.reader import read_mail
from spamd.metrics import Metrics
from spamd.service.service import Service
from tests.support.samples import arrived, sample

SPAM = sample("spam")


@pytest.fixture
def other_worker(trained):
    worker = Service(trained, Metrics())
    yield worker
    worker.close()


async def deliver(worker, raw, *recipients, sender=None):
    return (
        await worker.mail.scan(arrived(raw), Arrival(sender=sender, recipients=recipients))
    ).verdict.identity


def shown(worker, *words, **query):
    found = search(worker.recent, worker.recent.entries(), Query(words, **query))
    return [(each.copy.recipient.address, each.verdict) for each in found]


async def test_deliveries_on_two_workers_keep_each_recipients_verdict_and_clues(filter, other_worker):
    await filter.lessons.teach(read_mail(SPAM), Label.HAM, "ann@example.org", "http", True)
    identity = await deliver(filter, SPAM, "Ann+shop@example.org", sender="bounce-ann@list.example")
    for _ in range(2):
        await deliver(other_worker, SPAM, "joann@example.org", sender="bounce-jo@list.example")
    await other_worker.flush()
    await filter.flush()

    rulings = rulings_of(filter.recent, copies(filter.recent, [identity])[identity])
    assert [(copy.envelope_sender, each.verdict, each.reason) for copy, each in rulings.items()] == [
        ("bounce-ann@list.example", "ham", "marked"),
        ("bounce-jo@list.example", "spam", "model"),
    ]
    for each in rulings.values():
        assert sum(weight for _, weight in each.clues) + each.remainder == pytest.approx(each.score)
    ann, joann = [("Ann+shop@example.org", "ham")], [("joann@example.org", "spam")]
    assert shown(filter, "ann+shop") == shown(filter, "ann@example.org") == ann
    assert shown(filter, verdict="ham") == shown(filter, user="ann@example.org") == ann
    assert shown(filter, "bounce-ann") == ann
    assert shown(filter, "bounce-jo") == shown(filter, verdict="spam") == joann
    assert shown(filter, "nobody") == shown(filter, "joann", verdict="ham") == []


@pytest.mark.parametrize("at_once", [1000, 1])
async def test_the_last_and_the_first_of_a_thousand_recipients_are_found(filter, at_once):
    everyone = [f"user{number}@example.org" for number in range(1000)]
    for start in range(0, 1000, at_once):
        identity = await deliver(filter, SPAM, *everyone[start : start + at_once])
    await filter.flush()
    assert len(copies(filter.recent, [identity])[identity]) == 1000
    for address in (everyone[0], everyone[-1]):
        assert shown(filter, address) == [(address, "spam")]


async def test_an_answered_message_is_found_only_for_those_who_got_it(filter):
    raw = b"Message-ID: <one@example.org> (a comment)\r\nSubject: Hello\r\n\r\nHello\r\n"
    identity = await deliver(filter, raw, "ann")
    await deliver(filter, raw, "bob")
    for user, found in (("ann", [identity]), ("bob", [identity]), ("cy", [])):
        assert [each.id for each in await filter.recent.answered(["<one@example.org>"], user)] == found
    assert await filter.recent.answered(["two@example.org", ""], "ann") == []
