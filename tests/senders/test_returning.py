"""Bounces, answers to an address that a user sends as, and the site's own mail that comes back."""

import pytest

from spamd.core import SITE
from tests.support.senders import ANN, OUR_HOP, case, configure, failing, letter, results, ruling, send

ID, INFO, DAEMON = "<first@example.net>", "info@example.net", "MAILER-DAEMON@good.example"
REPLY, FORGED, BY_MODEL = ("ham", "reply"), ("spam", "impersonation"), ("ham", "model")
FIRST = letter(ANN, f"Message-ID: {ID}", label="ham")


@pytest.fixture
def site(trained):
    return configure(trained, protected_names=("Jane Doe",))


def report(sender=DAEMON, *top, quoted=ID, label="spam", status="message/delivery-status"):
    head, _, text = letter(sender, *top, "Content-Type: multipart/report; boundary=b", label=label).partition(
        b"\r\n\r\n"
    )
    parts = f"--b\r\nContent-Type: {status}\r\n\r\nAction: failed\r\n"
    parts += f"--b\r\nContent-Type: message/rfc822\r\n\r\nMessage-ID: {quoted}\r\n\r\nhi\r\n--b--\r\n"
    return head + b"\r\n\r\n--b\r\n\r\n" + text + parts.encode()


@pytest.mark.parametrize(
    "bounce",
    [
        report(),
        letter(DAEMON, "X-Failed-Recipients: bob@good.example") + f"\r\nMessage-Id:\r\n {ID}".encode(),
        f"From: {DAEMON}\r\n\r\nHi. This is the qmail-send program.\r\n\r\nMessage-ID: {ID}".encode(),
    ],
    ids=["RFC 3464", "Exim", "qmail"],
)
async def test_a_delivery_report_on_a_users_message_is_ham(site, filter, bounce):
    await send(filter, FIRST, "bob@good.example")
    assert ruling(site, bounce, sender="") == ruling(site, bounce) == REPLY
    assert ruling(site, bounce, sender="eve@evil.example")[1] == "model"


@pytest.mark.parametrize(
    "spam",
    [
        letter("eve@evil.example", f"References: {ID}"),
        letter("postmaster@evil.example") + f"\r\nMessage-ID: {ID}".encode(),
        report(status="text/plain"),
        report("eve@evil.example"),
    ],
    ids=["thread", "quote", "no status", "no mail server"],
)
async def test_an_empty_sender_and_a_known_id_do_not_make_a_bounce(site, filter, spam):
    await send(filter, FIRST, "talk@lists.example")
    assert ruling(site, spam, sender="") == ("spam", "model")


@pytest.mark.parametrize(
    ("sender", "said"),
    [
        ("boss@example.net", "fail"),
        ("postmaster@example.net", "none"),
        ("MAILER-DAEMON@mx.example.net", "fail"),
        ("Jane Doe <postmaster@mx.example.net>", "none"),
        ("Jane Doe <postmaster@evil.example>", "none"),
    ],
)
async def test_a_report_from_outside_never_excuses_impersonation(site, filter, sender, said):
    await send(filter, FIRST, "talk@lists.example")
    assert ruling(site, report(sender, results(f"dmarc={said}"), OUR_HOP), sender="") == FORGED


async def test_a_report_from_inside_needs_no_signature(site, filter):
    await send(filter, FIRST, "bob@good.example")
    assert ruling(site, report("MAILER-DAEMON@example.net", failing("example.net")), sender="") == REPLY


async def test_backscatter_is_not_ham_once_spamd_sees_outgoing_mail(site, filter):
    backscatter = report(quoted="<other@bulk.example>", label="ham")
    assert ruling(site, backscatter, sender="") == BY_MODEL
    await send(filter, FIRST, "bob@good.example")
    assert ruling(site, backscatter, sender="") == ("unsure", "checks")
    assert ruling(site, backscatter, SITE, sender="") == ("unsure", "checks")
    assert ruling(site, report(label="ham"), "bounces@example.net", sender="") == BY_MODEL
    assert ruling(site, case("backscatter"), "hostmaster@example.net")[0] != "ham"


async def test_answers_and_bounces_reach_the_address_that_a_user_sent_as(site, filter):
    await send(filter, case("sendas-1-sent"), "cy@client.example", sender=INFO, login="bob")
    for name in ("sendas-2-reply", "sendas-3-bounce"):
        assert ruling(site, case(name), INFO) == ruling(site, case(name), "bob") == REPLY
        assert ruling(site, case(name), ANN) != REPLY


async def test_a_users_message_may_come_back_through_a_forwarder_but_not_with_other_content(site, filter):
    back, bob = case("forward-2-back"), "bob@example.net"
    assert ruling(site, back, bob) == FORGED
    await send(filter, case("forward-1-sent"), "bob@alumni.example")
    assert ruling(site, back, bob)[1] == "model"
    for forgery in (
        back.replace(b"look at the driver code", b"pay this invoice"),
        back.replace(b"Subject:", b"Reply-To: eve@evil.example\nSubject:"),
        back.replace(b"From: ann@", b"From: boss@"),
        back + b"pay this invoice " * 30,
    ):
        assert ruling(site, forgery, bob) == FORGED


async def test_a_list_may_return_a_post_under_its_own_address_and_the_authors_name(site, filter):
    def post(domain):
        top = results(f"dkim=pass header.d={domain}"), f"Message-ID: {ID}", f"Reply-To: {ANN}"
        return ruling(site, letter(f"Jane Doe via Talk <talk@{domain}>", *top, label="ham"))

    await send(filter, FIRST, "talk@lists.example")
    assert post("lists.example") == BY_MODEL
    assert post("evil.example") == FORGED
