"""Forged own domains and protected names."""

import pytest

from spamd.senders.names import ProtectedNames
from tests.support.learner import Learner
from tests.support.senders import configure, failing, letter, passing, results, ruling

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
