"""How findings are weighed, how the weights follow the site's mail, and spam traps."""

import random
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.config.schema import PolicySettings
from spamd.core import Arrival, Label, Recipient, Sign
from spamd.filter import Filter
from spamd.journal.journal import Journal
from spamd.learning.history import Selection
from spamd.learning.planning import TRAPS
from spamd.learning.sightings import MARKS_PER_USER, PER_CLIENT
from spamd.mail.reader import read_mail
from spamd.metrics import Metrics
from spamd.scan.policy import decide
from spamd.scan.weights import SignCounts, weight_of
from spamd.service.service import Service
from spamd.store.sqlite import ScratchStore
from tests.support.evidence import filter_with, judge
from tests.support.samples import arrived, sample

WEAK, OTHER, STRONG = Sign("weak", 2.9, "a"), Sign("other", 2.0, "b"), Sign("strong", 6.0, "c")
SITE = """
[senders]
verify = false
spam_traps = ["trap@", "old@example.org"]
[[rule]]
name = "flag"
header = { X-Flag = "yes" }
weight = 6
"""
sizes = st.integers(0, 5_000)


def verdict_on(score, *signs, is_trained=True):
    findings = [sign.found("") for sign in signs]
    verdict = decide("", score, is_trained, findings, PolicySettings(reject_threshold=0.999))
    return f"{verdict.kind} {verdict.reason} {verdict.action}"


def test_one_weak_finding_never_flags_or_rejects_but_two_of_different_families_may_flag():
    assert verdict_on(2, WEAK) == verdict_on(2, WEAK, WEAK._replace(name="kin")) == "unsure model deliver"
    assert verdict_on(6, WEAK) == "spam model deliver"
    assert verdict_on(0, WEAK, OTHER) == "spam checks deliver"


def test_findings_get_mail_rejected_only_if_the_model_calls_it_spam_too():
    assert verdict_on(2, STRONG) == verdict_on(9, STRONG, is_trained=False) == "spam checks deliver"
    assert verdict_on(3, STRONG) == "spam model reject"


def test_before_training_only_a_strong_finding_gives_a_verdict():
    good = Sign("good", -6.0, "d")
    assert verdict_on(-9, STRONG, is_trained=False) == "spam checks deliver"
    assert verdict_on(9, good, is_trained=False) == "ham checks deliver"
    assert verdict_on(9, WEAK, OTHER, is_trained=False) == "unscored model deliver"
    assert verdict_on(0, STRONG, good, is_trained=False) == "unscored model deliver"


@given(st.floats(-100, 100).filter(bool), sizes, sizes, sizes, sizes)
def test_a_weight_starts_at_its_prior_and_stays_within_its_bounds(prior, ham, spam, in_ham, in_spam):
    assert weight_of(prior, SignCounts(ham, spam)) == prior
    weight = weight_of(prior, SignCounts(ham + in_ham, spam + in_spam, in_ham, in_spam))
    assert weight * prior >= 0 and abs(weight) <= abs(prior) + 3


def test_with_enough_findings_the_weight_is_near_the_log_likelihood_ratio():
    assert weight_of(1, SignCounts(2_000, 1_000, 20, 200)) == pytest.approx(3.0, abs=0.2)


@pytest.fixture
def site():
    return filter_with(SITE, samples=100)


async def receive(site, messages, **arrival):
    """Each message comes from a client of its own, unless one is given."""
    rng = random.Random(repr(messages[0]))
    with tempfile.TemporaryDirectory() as folder, Journal(Path(folder) / "journal.db") as journal:
        service = Service(site, Metrics(), journal)
        for raw in messages:
            given = {"peer": f"2001:db8:{rng.getrandbits(16):x}:{rng.getrandbits(16):x}::1"} | arrival
            await service.mail.scan(arrived(raw), Arrival(**given))
        await service.flush()
        service.close()


def flagged(label, numbers):
    return [b"X-Flag: yes\r\n" + sample(label, number) for number in numbers]


def rule_in(site):
    return next(each for each in site.weights() if each.sign.name == "flag")


def mark(site, raw, label, user=""):
    site.teach(site.feedback(read_mail(raw), label, user))


async def test_a_later_mark_takes_the_place_of_the_models_verdict_until_it_is_forgotten(site):
    (raw,) = flagged("ham", [1])
    await receive(site, [raw, raw, sample("spam")])
    assert rule_in(site).counts == SignCounts(1, 1, 1, 0)
    mark(site, raw, Label.SPAM, "ann")
    assert rule_in(site).counts == SignCounts(0, 2, 0, 1)
    mark(site, raw, None, "ann")
    assert rule_in(site).counts == SignCounts(1, 1, 1, 0)


async def test_without_a_firm_verdict_or_a_mark_a_message_is_left_out():
    untrained = filter_with(SITE)
    await receive(untrained, flagged("spam", range(9)))
    assert rule_in(untrained)[1:] == (SignCounts(), 6)


async def test_one_client_and_one_lying_user_count_only_so_often(site):
    await receive(site, flagged("ham", range(40)), peer="192.0.2.7")
    await receive(site, spam := flagged("spam", range(40)))
    for raw in spam:
        mark(site, raw, Label.HAM, "liar")
    assert rule_in(site).counts.ham_found == PER_CLIENT + MARKS_PER_USER


async def test_before_training_one_users_marks_do_not_switch_a_strong_check_off_for_everyone():
    await receive(site := filter_with(SITE), spam := flagged("spam", range(40)))
    for raw in spam:
        mark(site, raw, Label.HAM, "liar")
    assert rule_in(site).counts.ham_found == MARKS_PER_USER
    assert judge(site, flagged("spam", [99])[0]).verdict.kind == "spam"


async def test_a_sign_that_shows_on_much_ham_counts_for_nothing_on_any_node_and_after_a_restore(
    site, tmp_path
):
    await receive(site, flagged("spam", range(200)))
    assert rule_in(site).weight > 6
    await receive(site, flagged("ham", range(50)) + [sample("ham", n) for n in range(50, 100)])
    site.back_up(tmp_path / "backup")
    restored = Filter(ScratchStore(), site.settings, only_for=())
    restored.restore(tmp_path / "backup", overwrite=False)
    for node in Filter(site.store, site.settings, only_for=()), restored:
        assert judge(node, flagged("ham", [999])[0]).verdict.findings[0].weight == 0


def test_a_finding_has_its_weight_for_each_recipient_that_it_names(site):
    case = site.pipeline.open(read_mail(sample("ham")), Arrival(recipients=("ann", "bob")), tuple)
    case.findings += [replace(STRONG.found(""), recipient=Recipient(name, name)) for name in ("ann", "bob")]
    judged = site.pipeline.run_blocking(case)
    assert [each.verdict.findings[0].weight for each in judged.by_recipient] == [6, 6]


async def test_spam_to_a_trap_is_learned_but_bounces_and_other_mail_are_not(site):
    await receive(site, [sample("spam", 1)], recipients=("Trap+x@example.org",))
    await receive(site, [sample("spam", 2)], recipients=("trap@example.org",), sender="")
    await receive(site, [sample("spam", 3)], recipients=("ann@example.org",))
    (lesson,) = site.history.lessons(Selection(TRAPS))
    assert (lesson.label, lesson.source, lesson.is_held) == (Label.SPAM, "trap", True)


@pytest.mark.parametrize(
    "wanted", [sample("ham", 5), b"From: a@new.example\r\nSubject: zebras\r\n\r\nquaint okapi"]
)
async def test_sending_wanted_mail_to_every_trap_changes_nobodys_score(site, wanted):
    before = judge(site, wanted, "").verdict
    for number, trap in enumerate(["trap@example.org", "trap@example.net", "old@example.org"] * 3):
        await receive(site, [wanted + b" copy %d" % number], recipients=(trap,))
    site.releaser.review()
    assert before.kind != "spam" and len(site.history.held(Selection(TRAPS))) == 9
    assert judge(site, wanted, "").verdict.score == before.score


async def test_wanted_mail_wrapped_in_spam_and_sent_to_a_trap_is_not_flagged_afterwards(site):
    wanted = b"From: a@new.example\r\nSubject: zebras\r\n\r\nquaint okapi graze beside yonder baobab\r\n"
    await receive(site, [sample("spam", n) + wanted for n in range(60)], recipients=("trap@example.org",))
    site.releaser.review()
    assert judge(site, wanted, "").verdict.kind != "spam"
