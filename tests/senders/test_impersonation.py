"""Forged own domains and protected names."""

import pytest

from spamd.config.schema import PolicySettings
from spamd.senders.names import ProtectedNames
from tests.support.learner import Learner, verdict_of
from tests.support.senders import case, configure, failing, letter, passing, results, ruling, send

FORGED, BY_MODEL = ("spam", "impersonation"), ("ham", "model")


@pytest.fixture(scope="module")
def learner():
    return Learner(100)


@pytest.fixture
def site(learner):
    return configure(learner.filter, protected_names=("Head of Finance", "Jane Doe"))


def hammy(site, sender, *top):
    return ruling(site, letter(sender, *top, label="ham"))


@pytest.mark.parametrize(
    "sender",
    [
        "boss@example.net",
        "Boss <boss@MAIL.Example.NET.>",
        "boss@ｅxample.net",
        "boss @ example.net",
        "boss@(hidden)example.net",
        "eve@evil.example, boss@example.net",
        "eve@evil.example\r\nFrom: boss@example.net",
        "boss@example.net <eve@evil.example>",
        '"boss@example.net"',
        "=?utf-8?q?boss=40example.net?=",
        ", ".join(f"a{n}@evil.example" for n in range(50))
        + ", boss@example.net, "
        + ", ".join(f"b{n}@evil.example" for n in range(50)),
    ],
    ids=lambda value: value[:50],
)
def test_an_own_domain_that_nothing_vouches_for_is_spam_however_it_is_written(site, sender):
    assert hammy(site, sender, passing("evil.example")) == FORGED


def test_own_mail_that_passes_or_was_never_checked_is_left_to_the_model(site):
    assert hammy(site, "boss@example.net", failing("example.net")) == FORGED
    assert hammy(site, "Jane Doe <jane@example.net>", passing("example.net")) == BY_MODEL
    assert hammy(site, "cron@host.example.net") == BY_MODEL
    assert hammy(site, "boss@example.net", results("dmarc=temperror header.from=example.net")) == BY_MODEL
    assert hammy(configure(site, authserv_ids=()), "boss@example.net", failing("example.net")) == BY_MODEL


def test_passing_is_no_sign_of_ham(site):
    assert ruling(site, letter("eve@evil.example", passing("evil.example"))) == ("spam", "model")


@pytest.mark.parametrize("domain", ["notexample.net", "example.net.evil.example"])
def test_a_domain_that_only_looks_like_ours_is_not_ours(site, domain):
    assert hammy(site, f"boss@{domain}", failing(domain)) == BY_MODEL
    assert hammy(site, f"Jane Doe <jane@{domain}>", passing(domain)) == FORGED


def test_only_a_forwarder_that_was_excused_may_break_signatures(site):
    def through(domain):
        said = f"dmarc=fail header.from=example.net; arc=pass; dkim=pass header.d={domain}"
        return hammy(site, "Jane Doe <jane@example.net>", results(said), "List-Id: <talk.lists.example>")

    assert through("lists.example") == FORGED
    site.lists.add("lists.example", "allow")
    assert through("lists.example") == FORGED
    site.lists.add("lists.example", "excuse")
    assert (through("lists.example"), through("evil.example")) == (BY_MODEL, FORGED)


@pytest.mark.parametrize(
    "sender",
    [
        "Head of Finance <eve@evil.example>",
        "eve@evil.example (Head of Finance)",
        '"Jane Doe <jane@example.net>" <eve@evil.example>',
        "=?utf-8?q?J=D0=B0ne_Doe?= <eve@evil.example>",
        "Jane Doe",
    ],
)
def test_a_protected_name_on_an_outside_address_is_spam(site, sender):
    assert hammy(site, sender) == FORGED


def test_an_address_is_no_display_name(site):
    assert hammy(site, "jane.doe@far.example") == hammy(site, "J <jane.doe@far.example>") == BY_MODEL


NAMES = ("Head of Finance", "William Müller", "Иван Петров", "山田 太郎")


@pytest.mark.parametrize(
    "display",
    [
        "HEAD  OF  FINANCE",
        "Неаd оf Finаnсе",
        "ΗΕΑD ΟF FΙΝΑΝCΕ",
        "Head 0f F1nance",
        "Head of FInance (urgent)",
        "Ｈｅａｄ ｏｆ Ｆｉｎａｎｃｅ",
        "𝐇𝐞𝐚𝐝 𝐨𝐟 𝐅𝐢𝐧𝐚𝐧𝐜𝐞",
        "ʜᴇᴀᴅ ᴏꜰ ꜰɪɴᴀɴᴄᴇ",
        "Héad øf Fınançe",
        "He\u200bad of Fi\u00adnance",
        "Head\u00a0of\u3164Finance",
        "Head of Finance™",
        "HeadOfFinance",
        "H e a d o f F i n a n c e",
        "\u202eecnaniF fo daeH",
        "\u200b" * 2000 + "Head of Finance",
        "." * 2000 + "Head of Finance",
        "Müller, William J.",
        "VViIIiarn Muller",
        "ИВАН ПЕТРОВ",
        "Ивaн Пeтpoв",
        "山田太郎",
    ],
    ids=lambda value: ascii(value[-30:]),
)
def test_a_name_is_found_in_any_spelling_that_looks_like_it(display):
    assert ProtectedNames(NAMES).find(display)


@pytest.mark.parametrize(
    "display", ["Head of Sales", "Ahead of Finances", "William Miller", "Иван Сидоров", ""]
)
def test_other_names_are_left_alone(display):
    assert not ProtectedNames(NAMES).find(display)


@pytest.mark.parametrize(
    ("setting", "found", "left"),
    [
        ("Jane Doe, Mark Lee", ["Jane Doe", "Mark Lee"], ["Jane Lee"]),
        ("Jane Doe and Mark Lee", ["Jane Doe", "Mark Lee"], ["Jane Lee"]),
        ("Dr. Jane Doe", ["Jane Doe", "Dr Jane Doe"], ["Dr. Jane Roe"]),
        ("Jane Doe (CEO)", ["Jane Doe"], ["CEO"]),
        ("Jane Q. Doe, PhD", ["Jane Doe"], ["Jane Roe, PhD"]),
        ("van Dijk, Jan", ["Jan van Dijk"], ["Piet van Dijk"]),
        ("Dr. Doe", ["Dr Doe"], ["John Doe"]),
        ("Managing Director", ["Managing Director"], ["Managing Editor"]),
    ],
)
def test_a_setting_protects_the_bare_names_in_it(setting, found, left):
    names = ProtectedNames([setting])
    assert [display for display in found + left if names.find(display)] == found


@pytest.mark.parametrize("name", ["own-address-in-name", "own-domain-in-name", "name-in-notification"])
def test_an_authenticated_stranger_may_not_borrow_a_name_an_own_address_or_an_own_domain(site, name):
    assert ruling(site, case(name)) == FORGED


@pytest.mark.parametrize(
    "sender",
    [
        "it@exarnple.net",
        "it@mail.examp1e.net",
        "it@exаmple.net",
        "it@xn--exmple-4nf.net",
        '"it@EXARNPLE.net" <eve@evil.example>',
        "=?utf-8?q?ex=E2=80=8Bample=EF=BC=8Enet_support?= <eve@evil.example>",
    ],
)
def test_a_domain_that_looks_like_an_own_one_is_spam(site, sender):
    assert hammy(site, sender) == FORGED


@pytest.mark.parametrize(
    "sender",
    ["it@example.org", "it@ex-ample.net", "Example Net <a@far.example>", "myexample.net <a@far.example>"],
)
def test_other_domains_are_left_alone(site, sender):
    assert hammy(site, sender) == BY_MODEL


def test_a_borrowed_name_alone_gets_nothing_refused(site):
    configure(site, PolicySettings(reject_threshold=0.99), protected_names=("Jane Doe",))
    verdict = verdict_of(site, letter("Jane Doe <jane@far.example>", label="ham"))
    assert (verdict.kind, verdict.action) == ("spam", "deliver")


async def test_an_authenticated_address_that_anyone_has_written_to_may_use_the_name(trained, filter):
    site, jane = configure(trained, protected_names=("Jane Doe",)), "Jane Doe <jane@home.example>"
    assert hammy(site, jane, passing("home.example")) == FORGED
    await send(filter, letter("carl@example.net", label="ham"), "jane@home.example", login="carl")
    assert hammy(site, jane, passing("home.example")) == BY_MODEL
    assert hammy(site, jane) == hammy(site, "Jane Doe <j@home.example>", passing("home.example")) == FORGED


def test_an_allow_excuses_no_forgery_and_an_excuse_lifts_only_the_impersonation(trained):
    site = configure(trained, protected_names=("Jane Doe",))
    site.lists.add("freemail.example", "allow")
    assert ruling(site, case("allow-excuses-forgery")) == FORGED
    site.lists.add("tracker.example", "excuse")
    assert {ruling(site, case(name))[1] for name in ("name-in-notification", "name-relay-spam")} == {"model"}
