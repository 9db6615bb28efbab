"""Rules and protected names of one domain, and domains that are different customers."""

import pytest

from spamd.config.owners import check_owners
from spamd.config.users import Users
from spamd.core import Arrival
from spamd.errors import SettingsError
from spamd.journal.rows import Query
from spamd.learning.history import Selection
from tests.support.evidence import settings_from
from tests.support.learner import Learner, message, wave
from tests.support.samples import arrived, sample
from tests.support.senders import SERVER, letter, passing, ruling

ANN, AMY, BOB = "ann@a.example", "amy@a.example", "bob@b.example"
SEPARATE = "[users]\nseparate_domains = true\n"
SITE = f"""
[senders]
authserv_ids = ["{SERVER}"]
own_domains = ["a.example", "b.example"]
protected_names_by_domain = {{ "A.example" = ["Jane Doe"], "c.example" = ["Cy Young"] }}
[[rule]]
name = "all"
header = {{ "X-Offer" = "cards" }}
verdict = "reject"
[[rule]]
name = "card shop"
domain = "@b.example"
header = {{ "X-Offer" = "cards" }}
verdict = "ham"
[[rule]]
name = "no golf"
domain = "b.example"
header = {{ "X-Offer" = "golf" }}
weight = 100
"""


def configure(filter, text):
    filter.adopt(settings_from(text), filter.users)
    return filter


def ham(sender, *top):
    return letter(sender, *top, label="ham")


def test_a_domains_rules_hold_for_its_users_alone_and_come_before_the_sites(trained):
    configure(trained, SITE)
    cards, golf = (ham("x@far.example", f"X-Offer: {each}") for each in ("cards", "golf"))
    assert [ruling(trained, cards, user) for user in (ANN, BOB)] == [("spam", "rule"), ("ham", "rule")]
    assert [ruling(trained, golf, user)[0] for user in (ANN, BOB, "")] == ["ham", "spam", "ham"]


@pytest.mark.parametrize(
    ("users", "sender", "recipient", "kind"),
    [
        ("", "Jane Doe <x@far.example>", ANN, "spam"),
        ("", "Jane Doe <x@far.example>", BOB, "ham"),
        ("", "Jane Doe <jane@b.example>", ANN, "ham"),
        (SEPARATE, "Jane Doe <jane@b.example>", ANN, "spam"),
        (SEPARATE, "Jane Doe <jane@a.example>", ANN, "ham"),
        ("", "Cy Young <cy@c.example>", "cat@c.example", "ham"),
    ],
)
def test_a_domains_names_are_protected_for_its_users(trained, users, sender, recipient, kind):
    proof = passing(sender.rpartition("@")[2].strip(">"))
    assert ruling(configure(trained, users + SITE), ham(sender, proof), recipient)[0] == kind


@pytest.mark.parametrize("domain", ["ann@a.example", "*.example", "a.example b.example"])
def test_a_rule_for_what_is_no_domain_is_refused(domain):
    settings = settings_from(f'[[rule]]\nname = "x"\ndomain = "{domain}"\nsubject = "x"\nweight = 1')
    with pytest.raises(SettingsError, match="is no domain"):
        check_owners(settings, Users())


def test_one_domain_has_one_vote_however_many_of_its_users_agree():
    site = Learner(60)
    configure(site.filter, SEPARATE)
    unsure = message("nothing that the model knows")
    before = [site.verdict(each, BOB) for each in (wave(-1), unsure)]
    assert [each.kind for each in before] == ["ham", "unsure"]
    for number in range(5):
        assert all(
            site.teach(each, "spam", f"user{number}@a.example").is_held for each in (wave(number), unsure)
        )
    assert [site.verdict(each, BOB) for each in (wave(-1), unsure)] == before
    assert [site.teach(wave(9), "spam", f"x@{each}.example").is_held for each in "cd"] == [True, False]
    assert site.verdict(wave(-1), BOB).kind == "spam"


async def send(service, raw, *recipients, login=AMY):
    arrival = Arrival(sender=login, recipients=recipients, direction="outbound", login=login)
    scan = await service.mail.scan(arrived(raw), arrival, "by verdict")
    service.mail.finished(scan, ["delivered"] * len(recipients), [""] * len(recipients))
    return [(each.reason, each.action) for each in scan.by_recipient]


async def test_one_customers_mail_to_another_is_inbound_mail(filter, trained):
    cards, passes = ham(BOB, "X-Offer: cards"), ("model", "deliver")
    configure(trained, SITE)
    assert await send(filter, cards, ANN, login=BOB) == [passes]
    configure(trained, SEPARATE + SITE)
    assert await send(filter, cards, ANN, login=BOB) == [("rule", "reject")]
    assert await send(filter, ham(AMY, "X-Offer: cards"), ANN) == [passes]
    # One reply serves all recipients, so mail that also goes elsewhere is only flagged.
    assert await send(filter, cards, ANN, "x@far.example", login=BOB) == [("rule", "deliver"), passes]
    assert await send(filter, ham("boss@b.example"), BOB, ANN) == [("impersonation", "deliver"), passes]
    assert await send(filter, ham("office@a.example"), BOB) == [passes]
    rows, _ = await filter.journal.trace(Query(), 3)
    assert [(row.recipient, row.direction, row.login) for row in rows] == [
        (BOB, "inbound", None),
        (ANN, "internal", AMY),
        (BOB, "inbound", None),
    ]


@pytest.mark.parametrize(("author", "flags"), [("boss@b.example", ["YES"]), (AMY, [])])
async def test_a_recipient_elsewhere_does_not_hide_a_forgery_from_a_milter(filter, trained, author, flags):
    configure(trained, SEPARATE + SITE)
    arrival = Arrival(sender=AMY, recipients=("x@far.example", ANN, BOB), direction="outbound", login=AMY)
    scan = await filter.mail.scan(arrived(ham(author)), arrival, "one")
    treatment = scan.treatment_for_all(trained.settings)
    assert [value for name, value in treatment.headers if name == "X-Spam-Flag"] == flags
    assert treatment.action == "deliver"


@pytest.mark.parametrize(("users", "reason"), [("", "reply"), (SEPARATE, "model")])
async def test_writing_as_another_customer_earns_nobody_their_trust(filter, trained, users, reason):
    configure(trained, users + SITE)
    await send(filter, ham(BOB, "Message-ID: <one@a.example>"), "x@far.example")
    await filter.flush()
    assert ruling(trained, letter("x@far.example", "In-Reply-To: <one@a.example>"), BOB)[1] == reason


def test_one_domain_cannot_train_an_empty_model_for_the_others():
    site = Learner()
    configure(site.filter, SEPARATE)
    for number in range(site.filter.settings.model.min_lessons):
        site.teach(sample("ham", number), "spam", ANN)
        site.teach(sample("spam", number), "ham", ANN)
    assert [site.verdict(sample("ham", 999), user).kind for user in (ANN, BOB)] == ["unscored"] * 2
    site.filter.releaser.approve(site.filter.history.held(Selection(ANN)), "batch")
    assert site.verdict(sample("ham", 999), BOB).kind == "spam"


@pytest.mark.parametrize(
    ("users", "blocked_by", "recipients", "kind"),
    [
        ("", [ANN], (ANN, BOB), "spam"),
        (SEPARATE, [ANN], (ANN, BOB), "ham"),
        (SEPARATE, ["@a.example"], (ANN, AMY, BOB), "ham"),
        (SEPARATE, [ANN], (ANN, AMY), "spam"),
        (SEPARATE, ["@a.example", BOB], (ANN, BOB), "spam"),
        (SEPARATE, [""], (ANN, BOB), "spam"),
    ],
)
async def test_a_customers_block_flags_no_copy_that_another_shares(
    filter, trained, users, blocked_by, recipients, kind
):
    configure(trained, users + SITE)
    for owner in blocked_by:
        trained.lists.add("far.example", "block", owner)
    scan = await filter.mail.scan(arrived(ham("x@far.example")), Arrival(recipients=recipients), "one")
    assert {each.kind for each in (scan.verdict, *scan.by_recipient)} == {kind}


@pytest.mark.parametrize(("offer", "kind"), [("golf", "ham"), ("cards", "spam")])
async def test_only_the_sites_rules_flag_a_copy_that_customers_share(filter, trained, offer, kind):
    configure(trained, SEPARATE + SITE)
    letter = arrived(ham("x@far.example", f"X-Offer: {offer}"))
    assert (await filter.mail.scan(letter, Arrival(recipients=(ANN, BOB)), "one")).verdict.kind == kind
