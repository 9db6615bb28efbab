"""An answer teaches, and earns its recipient trust, only if the answered message was wanted."""

import pytest

from spamd.config.schema import PolicySettings
from spamd.core import SITE, Arrival, Label
from spamd.filter import Filter
from spamd.learning.history import Selection
from spamd.mail.reader import read_mail
from tests.support.samples import arrived
from tests.support.senders import ANN, case, configure, letter, passing, receive, ruling, send

SAM, HELP = "sam@cold.example", "help@example.net"
QUESTION = "Message-ID: <question@cold.example>"
REPLY, KNOWN, BY_MODEL = ("ham", "reply"), ("unsure", "correspondent"), ("spam", "model")
TRUSTED, UNTRUSTED = (REPLY, KNOWN), (BY_MODEL, BY_MODEL)


@pytest.fixture
def site(trained):
    return configure(trained)


def answer(*fields, subject="Re: hello", body="Yes, Thursday suits me.", parent="<question@cold.example>"):
    head = [f"From: {ANN}", f"Subject: {subject}", "Message-ID: <answer@example.net>", *fields]
    return "\r\n".join([*head, *([f"In-Reply-To: {parent}"] if parent else []), "", body]).encode()


def from_sam(*top, label="spam", sender=SAM, number=0):
    return letter(sender, passing("cold.example"), *top, label=label, number=number)


def trust_in_sam(site):
    """The verdicts on spam that answers Ann's answer, and on spam that stands alone."""
    follow_up = from_sam("In-Reply-To: <answer@example.net>", number=5)
    return ruling(site, follow_up), ruling(site, from_sam(number=6))


def taught(site):
    return [lesson.identity for user in site.store.users() for lesson in site.store.lessons_of(user)]


async def test_an_answer_to_wanted_mail_teaches_it_and_earns_trust(site, filter):
    question = await receive(filter, from_sam(QUESTION, label="ham"))
    await send(filter, answer(), SAM)
    assert (taught(site), trust_in_sam(site)) == ([question.identity], TRUSTED)


@pytest.mark.parametrize(
    ("fields", "label", "policy"),
    [
        ((), "spam", PolicySettings()),
        (("X-Spam: Yes",), "ham", PolicySettings()),
        (("X-Spam: Yes",), "ham", PolicySettings(shadow=True)),
    ],
)
async def test_an_answer_to_flagged_mail_does_neither(site, filter, fields, label, policy):
    configure(site, policy)
    await receive(filter, from_sam(QUESTION, *fields, label=label))
    await send(filter, answer(), SAM)
    assert (taught(site), trust_in_sam(site)) == ([], UNTRUSTED)


async def test_nor_does_an_exempt_recipients_answer_to_spam(site, filter):
    configure(site, exempt_recipients=(ANN,))
    await receive(filter, from_sam(QUESTION))
    await send(filter, answer(), SAM)
    assert (taught(site), trust_in_sam(configure(site))) == ([], UNTRUSTED)


async def test_mail_that_was_flagged_for_anyone_is_not_learned(site, filter):
    site.lists.add(SAM, "block", "carl@example.net")
    question = from_sam(QUESTION, label="ham")
    await receive(filter, question, "carl@example.net")
    await receive(filter, question)
    await send(filter, answer(), SAM)
    assert taught(site) == []


async def test_flagged_mail_that_the_user_rescued_earns_trust(site, filter):
    question = await receive(filter, from_sam(QUESTION))
    await filter.lessons.teach(question, Label.HAM, ANN, "http")
    await send(filter, answer(), SAM)
    assert trust_in_sam(site)[0] == REPLY


async def test_an_answer_to_unknown_mail_earns_trust_only_for_a_correspondent(site, filter):
    await send(filter, answer(), SAM)
    assert trust_in_sam(site) == UNTRUSTED
    await send(filter, letter(ANN, "Message-ID: <first@example.net>", label="ham"), SAM)
    await send(filter, answer(), SAM)
    assert trust_in_sam(site) == TRUSTED


async def test_asking_a_spammer_to_stop_leaves_their_next_mail_to_the_model(site, filter):
    await receive(filter, case("stop-1-spam"))
    await send(filter, case("stop-2-answer"), "sam@coldmail.example")
    assert taught(site) == []
    assert {ruling(site, case(name))[1] for name in ("stop-3-followup", "stop-4-again")} == {"model"}


@pytest.mark.parametrize(
    "sent",
    [
        answer(body="Please remove me from your list."),
        answer(subject="unsubscribe", parent=""),
        answer(subject="Automatic reply: hello"),
        answer("Content-Type: text/calendar", body="BEGIN:VCALENDAR\r\nMETHOD:REPLY\r\nEND:VCALENDAR"),
    ],
    ids=["remove me", "unsubscribe", "out of office", "calendar"],
)
async def test_opting_out_and_automatic_answers_do_neither_even_if_nothing_was_flagged(site, filter, sent):
    await receive(filter, from_sam(QUESTION, label="ham"))
    await send(filter, sent, SAM)
    assert (taught(site), trust_in_sam(site)) == ([], UNTRUSTED)


@pytest.mark.parametrize(
    ("desk", "subject"),
    [
        (HELP, "Fwd: hello"),
        (HELP, "Re: hello"),
        ("help@it.example", "WG: hello"),
        ("help@it.example", "Spam?"),
    ],
)
@pytest.mark.parametrize(
    "named",
    ["{sam}\r\nReply-To: {desk}", "{sam}\r\nList-Post: <mailto:{desk}>", "=?utf-8?q?{encoded}?= <{sam}>"],
)
async def test_a_forward_to_a_help_desk_that_the_message_names_teaches_nothing(
    site, filter, named, desk, subject
):
    sender = named.format(sam=SAM, desk=desk, encoded=desk.replace("@", "=40"))
    await receive(filter, from_sam(QUESTION, label="ham", sender=sender))
    await send(filter, answer(subject=subject), desk)
    assert taught(site) == []


async def test_an_answer_to_a_list_teaches_and_a_forward_to_the_author_does_not(site, filter):
    post = await receive(filter, from_sam(QUESTION, "List-Post: <mailto:talk@lists.example>", label="ham"))
    await send(filter, answer(subject="[talk] Fwd: hello"), SAM)
    assert taught(site) == []
    await send(filter, answer(subject="Re: [talk] hello"), "talk@lists.example")
    assert taught(site) == [post.identity]


@pytest.mark.parametrize("marker", [ANN, SITE])
@pytest.mark.parametrize("way", ["message", "id", "import"])
async def test_a_spam_mark_ends_the_trust_until_it_is_undone(site, filter, way, marker):
    await send(filter, answer(parent=""), SAM)
    marked = await receive(filter, from_sam(number=1))
    if way == "message":
        await filter.lessons.teach(marked, Label.SPAM, marker, "http")
    elif way == "id":
        await filter.lessons.teach_recent(marked.identity, Label.SPAM, marker, "http")
    else:
        list(site.teach_all([site.feedback(marked, Label.SPAM, marker)]))
    assert trust_in_sam(site) == UNTRUSTED
    for only_for in (None, [ANN]):
        restarted = Filter(site.store, site.settings, only_for=only_for)
        restarted.catch_up()
        assert trust_in_sam(restarted) == UNTRUSTED

    latest = [*site.history.events()][-1]
    list(site.history.undo(site.history.plan_undo(Selection(event=latest.id)), "undo"))
    site.catch_up()
    assert trust_in_sam(site) == TRUSTED


async def test_a_mark_ends_only_that_users_trust_and_spares_others_they_wrote_to(site, filter):
    await send(filter, answer(parent=""), SAM, "pat@cold.example")
    await filter.lessons.teach(read_mail(from_sam(number=1)), Label.SPAM, "carl@example.net", "http")
    assert trust_in_sam(site) == TRUSTED
    await filter.lessons.teach(read_mail(from_sam(number=1)), Label.SPAM, ANN, "http")
    in_thread = "In-Reply-To: <answer@example.net>"
    assert ruling(site, from_sam(in_thread, sender="pat@cold.example")) == REPLY
    assert ruling(site, from_sam(in_thread, sender="sam2@cold.example")) == BY_MODEL


async def test_whoever_sends_as_a_colleague_teaches_nothing_for_them(site, filter):
    await receive(filter, from_sam(QUESTION, label="ham"))
    arrival = Arrival(sender=ANN, recipients=(SAM,), direction="outbound", login="mallory")
    filter.mail.finished(await filter.mail.scan(arrived(answer()), arrival), ["delivered"], [""])
    await filter.flush()
    assert (taught(site), trust_in_sam(site)[1]) == ([], BY_MODEL)
