"""What an entry matches beside the author, and whose entries apply."""

from dataclasses import replace
from ipaddress import ip_address

import pytest

from spamd.config.addresses import Networks
from spamd.config.schema import PolicySettings, Settings, UserSettings
from spamd.config.users import Users
from spamd.core import Arrival, Label
from spamd.errors import SettingsError
from spamd.filter import Filter
from spamd.learning.history import Selection
from spamd.mail.reader import read_mail
from spamd.senders.networks import entries_for_client
from spamd.store.interface import LISTS, Record
from spamd.store.sqlite import ScratchStore
from tests.support.learner import Learner, verdict_of
from tests.support.samples import sample
from tests.support.senders import OUR_HOP, configure, letter, passing, results, ruling

UTE, UTE_ENCODED = "ute@müller.example", "ute@xn--mller-kva.example"
PEST = letter("news@pest.example", passing("pest.example"))


@pytest.fixture(params=[None, ["ann"]], ids=["in memory", "in the store"])
def site(request, monkeypatch):
    monkeypatch.setattr("spamd.filter._FEW_RECORDS", -1)
    return configure(Filter(ScratchStore(), Settings(), only_for=request.param))


def with_users(site, **given):
    settings = replace(site.settings, users=UserSettings(**given))
    site.adopt(settings, Users.load(settings.users))
    site.catch_up()
    return site


def reason(site, raw=PEST, user="ann@example.net", **arrival):
    return site.classify(read_mail(raw), Arrival(recipients=(user,), **arrival)).verdict.reason


def signed_by(domain, author="help@shop.example"):
    return letter(author, results(f"dkim=pass header.d={domain}"))


def test_a_block_matches_the_envelope_sender_and_the_signer(site):
    site.lists.add("groups.example", "block")
    assert reason(site, sender="Deals+b1@mail.Groups.example") == "blocked"
    assert reason(site, b"Return-Path: <deals@groups.example>\r\n" + PEST) == "blocked"
    assert reason(site, signed_by("groups.example"), sender="") == "blocked"
    assert reason(site, letter("a@b.example", results("dkim=fail header.d=groups.example"))) == "model"


@pytest.mark.parametrize(
    "carrier", ["dkim=pass header.d=groups.example", "spf=pass smtp.mailfrom=groups.example"]
)
def test_a_block_matches_the_carrier_of_mail_that_passes_dmarc_too(site, carrier):
    site.lists.add("groups.example", "block")
    raw = letter("help@shop.example", results(f"{carrier}; dmarc=pass header.from=shop.example"))
    assert reason(site, raw) == "blocked"


def test_an_allow_matches_no_carrier_but_lifts_a_wider_block(site):
    site.lists.add("groups.example", "block")
    site.lists.add("talk.groups.example", "allow")
    assert reason(site, signed_by("talk.groups.example"), sender="x@talk.groups.example") == "model"
    site.lists.add("pest.example", "allow")
    assert reason(site, sender="x@groups.example") == "allowed"


def test_the_narrowest_network_that_holds_the_client_wins(site):
    site.lists.add_all(["192.0.2.0/24", "2001:db8::/32"], "block")
    site.lists.add_all(["192.0.2.128/25", "2001:db8::7"], "allow")
    expected = {
        "blocked": ["192.0.2.127", "::ffff:192.0.2.1", "2001:DB8:1::7"],
        "allowed": ["192.0.2.128", "2001:db8:0::7"],
        "model": ["192.0.3.1", "2001:db9::7", ""],
    }
    for wanted, peers in expected.items():
        assert {reason(site, peer=peer) for peer in peers} == {wanted}


def test_behind_a_relay_the_client_is_the_hop_before_it(site):
    configure(site, relays=Networks.parse("10.0.0.1"))
    site.lists.add("192.0.2.7", "block")
    site.lists.add("10.0.0.0/8", "allow")
    assert reason(site, letter("a@b.example", OUR_HOP), peer="10.0.0.1") == "blocked"
    assert [reason(site, peer=peer) for peer in ("10.0.0.1", "10.0.0.2")] == ["model", "allowed"]


def test_a_blocked_client_cannot_hide_behind_an_address_that_needs_no_proof(site):
    site.lists.add("192.0.2.0/24", "block")
    site.lists.add("pest.example", "allow", unauthenticated=True)
    assert reason(site, letter("news@pest.example"), peer="192.0.2.1") == "blocked"
    assert reason(site, PEST, peer="192.0.2.1") == "allowed"


def test_a_client_costs_one_look_up_for_each_prefix_length_in_use():
    found = entries_for_client(ip_address("192.0.2.7"), {"", "16", "24", "32", "64"})
    assert found == ["192.0.2.7", "192.0.2.0/24", "192.0.0.0/16"]


def test_an_excuse_stands_beside_a_block_and_gives_no_verdict(site):
    site.lists.add("pest.example", "excuse")
    assert reason(site) == "model"
    assert site.lists.add("pest.example", "block").replaced is None and reason(site) == "blocked"
    assert [each.action for each in site.lists.remove("pest.example", action="block")] == ["block"]
    assert [each.action for each in site.lists.entries()] == ["excuse"]


@pytest.mark.parametrize("local_domains", [(), ("example.net",)])
def test_a_domains_entry_ranks_between_the_users_and_the_sites(site, local_domains):
    with_users(site, local_domains=local_domains)
    site.lists.add("pest.example", "allow")
    site.lists.add("pest.example", "block", "@example.net")
    site.lists.add("pest.example", "allow", "ann@example.net")
    recipients = ("ann@example.net", "bob@example.net", "bob@example.org")
    assert [reason(site, user=each) for each in recipients] == ["allowed", "blocked", "allowed"]


def test_a_domains_entry_is_not_that_of_its_catch_all_user(site, tmp_path):
    (tmp_path / "aliases").write_text("@example.net carol@example.net\nbob@example.net bob@example.net\n")
    with_users(site, aliases_file=tmp_path / "aliases").lists.add("pest.example", "block", "@example.net")
    assert reason(site, user="bob@example.net") == "blocked"


@pytest.mark.parametrize("local_domains", [(), ("example.net",)])
def test_a_domains_threshold_ranks_between_the_users_and_the_sites(local_domains):
    site = with_users(Learner(60).filter, local_domains=local_domains)
    thresholds = {"@example.net": 0.000001, "ann@example.net": 0.9}
    configure(site, PolicySettings(user_thresholds=thresholds))
    raw = b"Subject: x\r\n\r\nx"
    recipients = ("ann@example.net", "bob@example.net", "bob@example.org")
    assert [ruling(site, raw, each)[0] == "spam" for each in recipients] == [False, True, False]


def test_a_users_entry_holds_for_every_spelling_of_their_address(site):
    with_users(site, recipient_delimiter="-")
    site.lists.add("pest.example", "block", UTE)
    assert {reason(site, user=each) for each in (UTE, UTE_ENCODED, "ute-shop@müller.example")} == {"blocked"}


@pytest.mark.parametrize(
    ("stored", "recipient"), [(UTE, UTE_ENCODED), (UTE_ENCODED, UTE), ("ann-shop@example.net",) * 2]
)
def test_an_entry_that_version_1_1_stored_under_another_spelling_still_works(site, stored, recipient):
    site.store.put(LISTS, [Record(f"{each} {stored}", 1, b"1") for each in ("pest.example", "b.example")])
    with_users(site, recipient_delimiter="-")
    assert reason(site, user=recipient) == "blocked"
    assert site.lists.add("pest.example", "allow", recipient).replaced.action == "block"
    assert site.lists.remove("b.example", recipient)
    assert [(each.entry, each.action) for each in site.lists.entries(recipient)] == [
        ("pest.example", "allow")
    ]


@pytest.mark.parametrize(
    ("stored", "user"), [(UTE, UTE_ENCODED), ("ann-shop@example.net", "ann@example.net")]
)
def test_a_lesson_that_version_1_1_stored_under_another_spelling_is_still_the_users(stored, user):
    learner = Learner(60)
    site, (marked, other) = learner.filter, [read_mail(sample("ham", number)) for number in (1, 2)]
    for mail in marked, other:
        site.teach(replace(site.feedback(mail, Label.SPAM), user=stored))
    site = with_users(Filter(site.store, site.settings), recipient_delimiter="-")
    assert verdict_of(site, marked, user).reason == "marked"
    assert verdict_of(site, other, user).model_score > verdict_of(site, other, "bob").model_score
    assert site.teach(site.feedback(marked, Label.HAM, user)).outcome == "relabelled"
    assert verdict_of(site, marked, user).kind == "ham"
    assert site.forget_user(user) == 2 and not site.store.users()


def test_a_selection_of_lessons_covers_other_spellings_and_whole_domains():
    site = Learner().filter
    for name in UTE, UTE_ENCODED, "bob@müller.example", "ann@example.net", "":
        site.teach(replace(site.feedback(read_mail(PEST), Label.SPAM), user=name))
    for typed, count in (UTE, 2), ("@müller.example", 3), ("", 1):
        selection = Selection(site.users.owner(typed), owners_of=site.users.owners)
        assert len(list(site.history.lessons(selection))) == len(site.history.plan_undo(selection)) == count


def test_a_whole_domain_cannot_teach(site):
    with pytest.raises(SettingsError, match="one user or the whole site"):
        site.feedback(read_mail(PEST), Label.SPAM, "@example.net")


def test_lessons_follow_a_reloaded_delimiter_and_go_back_with_it():
    learner = Learner()
    learner.teach(PEST, "spam", "mary-ann")
    for delimiter, wanted in ("-", "marked"), ("+", "model"):
        assert reason(with_users(learner.filter, recipient_delimiter=delimiter), user="mary") == wanted


@pytest.mark.parametrize(
    ("entry", "action", "user", "warning"),
    [
        ("gmail.com", "allow", "", "anyone can get an address"),
        ("yahoo.co.uk", "excuse", "", "anyone can get an address"),
        ("pest.example", "block", "ann@exmaple.net", "spelt right"),
        ("gmail.com", "block", "", ""),
        ("bob@gmail.com", "allow", "ann@example.net", ""),
    ],
)
def test_an_entry_that_is_probably_a_mistake_gets_a_warning(site, entry, action, user, warning):
    said = " ".join(site.lists.add(entry, action, user).warnings)
    assert warning in said and bool(said) == bool(warning)


def test_full_lists_take_no_new_entry_but_can_still_be_changed(site, monkeypatch):
    monkeypatch.setattr("spamd.senders.lists.MOST_ENTRIES", 2)
    site.lists.add("a.example", "block")
    with pytest.raises(SettingsError, match="at most 2 entries"):
        site.lists.add_all(["b.example", "c.example"], "block")
    site.lists.add_all(["a.example", "b.example"], "allow")
    assert site.lists.add("a.example", "block").replaced and site.store.count(LISTS) == 2
