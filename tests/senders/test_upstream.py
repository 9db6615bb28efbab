"""Mail that another filter has flagged."""

import pytest

from spamd.config.schema import PolicySettings
from spamd.core import Arrival, Label
from spamd.mail.reader import read_mail
from spamd.scan.treatment import treatment_of
from tests.support.learner import Learner
from tests.support.samples import arrived
from tests.support.senders import ANN, configure, letter, passing, ruling, send

BOB = "bob@good.example"
UPSTREAM, BY_MODEL = ("spam", "upstream"), ("ham", "model")


@pytest.fixture
def site(trained):
    return configure(trained)


def flagged(*top, label="ham", flag="X-Spam: Yes"):
    return letter(BOB, passing("good.example"), *top, below=[flag], label=label)


def verdict_on(site, raw):
    return site.classify(read_mail(raw), Arrival(recipients=(ANN,))).verdict


def delivered(site, raw):
    return b"".join(treatment_of(verdict_on(site, raw), site.settings).apply(iter([raw])))


@pytest.mark.parametrize("flag", ["X-Spam: Yes", "X-Spam-Flag: YES", "X-Spam-Status: Yes, score=9 tests=A"])
def test_flagged_mail_stays_flagged_trained_or_not(site, flag):
    for filter in (site, Learner().filter):
        assert ruling(filter, flagged(flag=flag)) == UPSTREAM
        assert b"X-Spam-Flag: YES" in delivered(filter, flagged(flag=flag))


@pytest.mark.parametrize(
    "decoy",
    [["X-Spam-Flag: NO"], ["X-Spamd-Verdict: spam"], ["X-Spam-Level: *"] * 40, ["X-Pad: " + "x" * 900] * 400],
    ids=["no", "our verdict", "many verdicts", "long header"],
)
def test_a_sender_cannot_hide_the_flag(site, decoy):
    assert ruling(site, flagged(*decoy)) == UPSTREAM


async def test_the_flag_outlasts_a_fault_in_scoring(site, filter, monkeypatch):
    monkeypatch.setattr("spamd.scan.pipeline.tokenise", None)
    scan = await filter.mail.scan(arrived(flagged()), Arrival(recipients=(ANN,)))
    for treatment in (scan.treatment_for_all(site.settings), *scan.treatments(site.settings)):
        assert ("X-Spam-Flag", "YES") in treatment.headers and treatment.action == "deliver"


def test_not_spam_earns_nothing(site):
    assert verdict_on(site, flagged(label="spam", flag="X-Spam-Flag: NO")) == verdict_on(
        site, letter(BOB, passing("good.example"))
    )


@pytest.mark.parametrize("policy", [PolicySettings(other_filter="ignore"), PolicySettings(shadow=True)])
def test_the_flag_does_not_count_if_it_is_ignored_or_in_shadow_mode(site, policy):
    assert ruling(configure(site, policy), flagged()) == BY_MODEL


async def test_a_reply_an_allow_and_a_mark_overrule_it_but_a_correspondent_does_not(site, filter):
    await send(filter, letter(ANN, "Message-ID: <first@example.net>", label="ham"), BOB)
    assert ruling(site, flagged()) == UPSTREAM
    assert ruling(site, flagged("In-Reply-To: <first@example.net>")) == ("ham", "reply")
    site.lists.add(BOB, "allow")
    assert ruling(site, flagged()) == ("ham", "allowed")
    site.teach(site.feedback(read_mail(flagged()), Label.HAM, ANN))
    assert ruling(site, flagged()) == ("ham", "marked")


async def test_the_flag_gets_nothing_refused_that_would_pass_without_it(site, filter):
    configure(site, PolicySettings(reject_threshold=0.9))
    assert verdict_on(site, flagged()).action == "deliver"
    assert verdict_on(site, flagged(label="spam")).action == "reject"
    await send(filter, letter(ANN, label="ham"), BOB)
    assert verdict_on(site, flagged(label="spam")).action == "deliver"


def test_spamd_judges_its_own_flag_afresh_but_keeps_one_that_it_passed_on(site):
    site.lists.add(BOB, "block")
    blocked = delivered(site, letter(BOB, label="ham"))
    site.lists.remove(BOB)
    assert b"X-Spam-Flag: YES" in blocked and ruling(site, blocked) == BY_MODEL
    assert ruling(site, b"X-Spam: Yes\r\n" + blocked) == UPSTREAM
    assert ruling(site, delivered(site, flagged())) == UPSTREAM
