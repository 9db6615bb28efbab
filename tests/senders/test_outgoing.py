"""What the site's own mail does for the mail that comes back."""

import time

import pytest

from spamd.core import Arrival, Label
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.mail.reader import read_mail
from spamd.senders.sent import correspondent_key
from spamd.store.interface import SENT, Record
from tests.support.samples import arrived, deliver
from tests.support.senders import configure, failing, letter, passing, results, ruling

ANN, BOB, ID = "ann@example.net", "bob@good.example", "<first@example.net>"
REPLY, KNOWN, BY_MODEL = ("ham", "reply"), ("unsure", "correspondent"), ("spam", "model")


@pytest.fixture
def site(trained):
    return configure(trained)


async def send(filter, *fields, to=(BOB,), label="ham", sender=ANN, login=ANN, accepted=True, id=ID):
    raw = letter(ANN, f"Message-ID: {id}", *fields, label=label)
    arrival = Arrival(sender=sender, recipients=to, direction="outbound", login=login)
    scan = await filter.mail.scan(arrived(raw), arrival)
    if accepted:
        fates = ["delivered" if accepted is True or each in accepted else "rejected" for each in to]
        filter.mail.finished(scan, fates, [""] * len(to))
    await filter.flush()
    return scan


def answer(sender=BOB, *top):
    return letter(sender, *top, f"References: <older@far.example>\r\n {ID}")


def from_bob(site, user=ANN):
    return ruling(site, letter(BOB, passing("good.example")), user)


async def test_a_reply_is_ham_for_the_user_who_wrote_and_from_where_they_wrote_to(site, filter):
    assert (await send(filter, to=(BOB, "cat@gmail.com", "talk@lists.example"))).letter
    for sender in (BOB, "colleague@mail.good.example", "Cat+x@gmail.com"):
        assert ruling(site, answer(sender)) == REPLY
    assert ruling(site, answer(), "carl@example.net") == BY_MODEL
    assert ruling(site, answer(BOB, failing("good.example"))) == BY_MODEL
    for stranger in ("eve@evil.example", "eve@gmail.com"):
        assert ruling(site, answer(stranger, passing(stranger[4:]))) == BY_MODEL
    site.lists.add(BOB, "block", ANN)
    assert ruling(site, answer()) == ("spam", "blocked")


async def test_an_authenticated_correspondent_is_at_worst_unsure(site, filter):
    await send(filter)
    assert (from_bob(site), from_bob(site, "carl@example.net")) == (KNOWN, BY_MODEL)
    assert (
        ruling(site, letter(BOB))
        == ruling(site, letter("x@good.example", passing("good.example")))
        == BY_MODEL
    )
    assert ruling(site, letter(BOB, passing("good.example"), label="ham")) == ("ham", "model")


@pytest.mark.parametrize(
    "field",
    ["Auto-Submitted: auto-replied (vacation)", "Precedence: bulk", "X-Autoreply: yes", "X-Null: sender"],
)
async def test_an_auto_reply_makes_no_correspondent(site, filter, field):
    await send(filter, field, "In-Reply-To: <spam@good.example>", sender="" if "Null" in field else ANN)
    assert from_bob(site) == ruling(site, answer()) == BY_MODEL


async def test_mail_that_was_refused_or_looks_stolen_makes_no_correspondent(site, filter, metrics, logged):
    await send(filter, accepted=False)
    await send(filter, to=(BOB, "cat@far.example"), accepted=["cat@far.example"])
    await send(filter, label="spam")
    assert from_bob(site) == BY_MODEL
    assert b'spamd_outgoing_messages_total{verdict="spam"} 1.0' in metrics.render()
    assert [each["user"] for each in logged() if "outgoing spam" in each.values()] == [ANN]


@pytest.mark.parametrize(("login", "expected"), [("", KNOWN), ("ann", KNOWN), ("mallory", BY_MODEL)])
async def test_the_envelope_sender_is_the_writer_unless_someone_else_logged_in(site, filter, login, expected):
    await send(filter, login=login)
    assert from_bob(site) == expected


async def test_the_api_takes_the_recipients_from_to_and_cc(site, filter):
    raw = letter(ANN, 'To: "eve@evil.example" <cat@far.example>', f"Cc: team: Bob <{BOB}>;", label="ham")
    assert (await filter.mail.outgoing(arrived(raw), ANN)).correspondents == 2
    assert from_bob(site) == KNOWN


async def test_the_memory_is_hashed_bounded_and_expires(site, filter, monkeypatch):
    configure(site, max_remembered=30, remember_days=2)
    await send(filter)
    assert not any(word in repr(list(site.store.records(SENT))) for word in ("bob", "ann", "example"))
    for number in range(20):
        await send(filter, to=(f"a@d{number}.example",), id=f"<{number}@example.net>")
    assert len(list(site.store.records(SENT))) in range(28, 31) and from_bob(site) == BY_MODEL
    await send(filter)
    assert from_bob(site) == KNOWN
    later = time.time() + 3 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert from_bob(site) == ruling(site, answer()) == BY_MODEL
    site.tidy()
    assert not list(site.store.records(SENT))


async def test_one_users_mailing_erases_only_their_own_memory(site, filter):
    configure(site, max_remembered=100)
    of_version_1_1 = Record(correspondent_key("carl@example.net", BOB), time.time() - 60, b"1")
    site.remember([of_version_1_1])
    await send(filter)
    for number in range(3):
        to = [f"a@d{number}-{each}.example" for each in range(100)]
        await send(filter, to=to, login="news", id=f"<{number}@example.net>")
    assert site.store.count(SENT) <= 100
    restarted = Filter(site.store, site.settings)
    restarted.catch_up()
    for each in (site, restarted):
        assert (from_bob(each), from_bob(each, "carl@example.net")) == (KNOWN, KNOWN)
        assert ruling(each, answer()) == REPLY


async def test_mail_sent_while_the_store_is_away_is_remembered_when_it_is_back(site, filter):
    site.copy.failure = StoreUnavailable("away")
    await send(filter)
    site.catch_up()
    await filter.flush()
    assert from_bob(site) == KNOWN


async def test_a_users_own_post_may_come_back_from_the_list_with_a_broken_signature(site, filter):
    def post(signer, message_id=ID):
        said = results(f"dmarc=fail header.from=example.net; dkim=pass header.d={signer}")
        edited = letter(ANN, said, f"Message-ID: {message_id}", label="ham", number=1)
        return ruling(site, edited, "carl@example.net")

    await send(filter, to=("talk@lists.example",))
    assert post("lists.example") == ("ham", "model")
    assert post("evil.example") == post("lists.example", "<new@example.net>") == ("spam", "impersonation")


async def receive(filter, sender=BOB, *top, number=0):
    raw = letter(sender, *top, "Message-ID: <question@good.example>", label="ham", number=number)
    await deliver(filter, raw, ANN)
    return read_mail(raw)


async def label_after_answering(filter, mail, *fields, **how):
    await send(filter, "In-Reply-To: <question@good.example>", *fields, **how)
    lesson = await filter.lessons.current(mail.identity, ANN)
    return lesson and lesson.label


async def test_an_answered_message_is_learned_as_ham_but_not_one_that_copied_its_id(site, filter):
    question = await receive(filter, "shop@good.example", f"Reply-To: {BOB}")
    copy = await receive(filter, "eve@evil.example", number=1)
    assert await label_after_answering(filter, question) == Label.HAM
    assert [(each.identity, each.source) for each in site.store.lessons_of(ANN)] == [
        (question.identity, "reply")
    ]
    assert not await filter.lessons.current(copy.identity, ANN)


async def test_forwarding_auto_replying_and_the_setting_teach_nothing(site, filter):
    question = await receive(filter)
    assert await label_after_answering(filter, question, to=("help@example.net",)) is None
    assert await label_after_answering(filter, question, "Auto-Submitted: auto-replied") is None
    configure(site, learn_from_replies=False)
    assert await label_after_answering(filter, question) is None


@pytest.mark.parametrize("marker", [ANN, "", "carl@example.net"])
async def test_an_answer_never_overrules_anyones_mark(site, filter, marker):
    question = await receive(filter)
    await filter.lessons.teach(question, Label.SPAM, marker, "http")
    assert await label_after_answering(filter, question) != Label.HAM


async def test_answering_a_forgery_does_not_make_it_ham(site, filter):
    forgery = await receive(filter, "boss@example.net", failing("example.net"), f"Reply-To: {BOB}")
    assert await label_after_answering(filter, forgery) is None
