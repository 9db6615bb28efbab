"""One user's word alone decides nobody else's mail."""

import itertools
import json
import math
import random
import threading
from dataclasses import replace

import pytest

from spamd.config.schema import PolicySettings, Settings, UserSettings
from spamd.core import SITE, Arrival, Label
from spamd.filter import Filter
from spamd.mail.reader import read_mail
from spamd.model.scoring import personal
from spamd.replica import user_counts
from spamd.scan import policy
from spamd.store.sqlite import ScratchStore
from tests.support.corpora import corpus
from tests.support.daemon import Daemon
from tests.support.learner import Learner, mail_of, message, verdict_of
from tests.support.ports import wait_until
from tests.support.samples import sample, train

OPPOSITE = {"ham": "spam", "spam": "ham"}


@pytest.fixture
def learner():
    return Learner(60)


def wave(style, copy, name="wave"):
    """Copies of one message, which has words of its own and a few in the style of the site's ham or spam."""
    familiar = sample(style, 0).partition(b"\r\n\r\n")[2].decode().split()[:30]
    own = [f"{name}{each}x" for each in random.Random(name).sample(range(1_000), 150)]
    return message(" ".join([*familiar, *own, f"copy{copy}x"]), f"About {name}", f"{name}@example.com")


def node(learner, settings=None, **options):
    other = Filter(learner.filter.store, settings or learner.filter.settings, **options)
    other.catch_up()
    return other


def taught_by_site(learner, style):
    """Lightly, so that the wave has a verdict which one heavy lesson would turn."""
    for copy in range(100, 110):
        if learner.verdict(wave(style, -1)).kind != style:
            learner.teach(wave(style, copy), style)
    assert learner.verdict(wave(style, -1)).kind == style


def shout(learner, style, label, user):
    """Lessons as heavy as any that release one stored, whatever the model would give them today."""
    for copy in range(3):
        feedback = learner.filter.feedback(mail_of(wave(style, copy)), Label[label.upper()], user)
        lesson = learner.filter.rehearse(feedback, None)
        learner.filter.copy.apply(lesson, None)
        learner.filter.store.swap([(None, replace(lesson, weight=255, source="unknown", seal=b""))])
    learner.filter.catch_up()


@pytest.mark.parametrize("style", ["ham", "spam"])
def test_one_user_makes_mail_unsure_at_most_and_every_kind_of_process_agrees(learner, style):
    taught_by_site(learner, style)
    before = learner.verdict(wave(style, -1), "bob")
    shout(learner, style, OPPOSITE[style], "mallory")
    assert learner.verdict(wave(style, -1), "mallory").kind == OPPOSITE[style]
    softened = learner.verdict(wave(style, -1), "bob")
    assert (softened.kind, softened.reason) == ("unsure", "model")
    command = node(learner, one_shot=True)
    for other in node(learner), command, command, command:
        assert [verdict_of(other, wave(style, -1), user) for user in ("bob", SITE)] == [softened] * 2
        assert verdict_of(other, wave(style, -1), "mallory") == learner.verdict(wave(style, -1), "mallory")
    explanation = learner.verdict(wave(style, -1), "bob", clues=3).explanation
    assert "one user's lessons alone" in explanation.clues[0].token
    assert sum(clue.weight for clue in explanation.clues) + explanation.remainder == pytest.approx(
        softened.score
    )
    learner.filter.forget_user("mallory")
    learner.filter.catch_up()
    assert learner.verdict(wave(style, -1), "bob") == before


def test_a_flood_of_varied_mail_that_is_padded_with_the_target_does_not_turn_it(learner):
    taught_by_site(learner, "ham")
    padding = wave("ham", -1).get_content().split()
    for number in range(150):
        words = " ".join(random.Random(number).sample(padding, 40))
        learner.teach(sample("spam", number) + words.encode(), "spam", "mallory")
    assert learner.verdict(wave("ham", -1), "bob").kind != "spam"


def test_one_user_does_not_get_spam_refused_that_was_only_flagged(learner):
    taught_by_site(learner, "spam")
    flagged = learner.score(wave("spam", -1))
    strict = PolicySettings(reject_threshold=1 / (1 + math.exp(-flagged - 0.01)))
    other = node(learner, Settings(policy=strict))
    shout(learner, "spam", "spam", "mallory")
    other.catch_up()
    own, others = (verdict_of(other, wave("spam", -1), user) for user in ("mallory", "bob"))
    assert policy.rejects(own, strict)
    assert others.kind == "spam" and not policy.rejects(others, strict)


def test_three_users_catch_the_next_copy_for_everyone(learner):
    taught_by_site(learner, "ham")
    for copy, user in enumerate(["ann", "ben", "cat"]):
        learner.teach(wave("ham", copy), "spam", user)
    assert {learner.verdict(wave("ham", -1), user).kind for user in ("ann", "bob", SITE)} == {"spam"}


def test_a_trusted_users_lessons_count_as_the_sites_as_soon_as_the_settings_say_so(learner):
    taught_by_site(learner, "ham")
    shout(learner, "ham", "spam", "postmaster")
    settings = Settings(users=UserSettings(trusted=("Postmaster",)))
    learner.filter.adopt(settings, learner.filter.users)
    learner.filter.catch_up()
    for other in learner.filter, node(learner, one_shot=True):
        assert verdict_of(other, wave("ham", -1), "bob").kind == "spam"
    for copy in range(10, 15):
        learner.teach(wave("ham", copy), "spam", "postmaster")
    assert all(lesson.weight for lesson in learner.filter.store.lessons_of("postmaster"))


def test_near_copies_from_one_user_do_not_pile_up_but_each_mark_holds(learner):
    for copy in range(20):
        learner.teach(wave("spam", copy), "spam", "ann")
    assert learner.filter.copy.shared_lessons == (60, 62)
    assert learner.verdict(wave("spam", 19), "ann").reason == "marked"


def test_agreeing_marks_buy_no_room_for_wrong_ones(learner):
    def shared_after(numbers):
        for number in numbers:
            learner.teach(sample("ham", number), "spam", "mallory")
        return learner.filter.copy.shared_lessons[Label.SPAM]

    spent = shared_after(range(60))
    assert spent < 60 + 60
    for number in range(100):
        learner.teach(sample("ham", 500 + number), "ham", "mallory")
    assert shared_after(range(60, 70)) == spent


def test_a_mark_holds_and_nothing_waits_while_a_layer_is_being_built(learner, monkeypatch):
    learner.teach(sample("ham", 1), "spam", "ann")
    learner.teach(sample("ham", 2), "spam", "ben")
    other, store, has_read, may_end = (
        node(learner),
        learner.filter.store,
        threading.Event(),
        threading.Event(),
    )
    lessons_of = store.lessons_of

    def slowly(user):
        yield from list(lessons_of(user))
        if user == "ann":
            has_read.set()
            assert may_end.wait(60)

    monkeypatch.setattr(store, "lessons_of", slowly)
    fetch = other.copy.fetch("ann")
    assert has_read.wait(60) and other.copy.fetch("ann") is fetch
    assert other.copy.fetch("ben").result(60)
    learner.teach(wave("ham", 0), "spam", "ann")
    other.catch_up()
    for marked in sample("ham", 1), wave("ham", 0):
        assert other.judge(mail_of(marked), Arrival(recipients=("ann",)))[0].verdict.reason == "marked"
    may_end.set()
    fetch.result(60)
    assert verdict_of(other, wave("ham", 1), "ann") == learner.verdict(wave("ham", 1), "ann")


def test_a_full_layer_stays_bounded_and_an_undo_restores_what_it_had_pushed_out(learner, monkeypatch):
    monkeypatch.setattr(personal, "WINDOWS", (3_000, 3_000))

    def teach(given):
        learner.filter.teach(learner.filter.feedback(mail_of(given), Label.SPAM, "ann", is_personal=True))

    teach(wave("ham", 0))
    before = learner.verdict(wave("ham", 1), "ann")
    for number in range(40):
        teach(sample("spam", number))
    assert learner.verdict(wave("ham", 1), "ann") == learner.verdict(wave("ham", 1)) != before
    assert learner.verdict(wave("ham", 0), "ann").reason == "marked"
    for number in range(40):
        learner.forget(sample("spam", number), "ann")
    assert learner.verdict(wave("ham", 1), "ann") == before


def test_workers_a_restart_and_the_command_agree(tmp_path):
    daemon, probe = train(Daemon(tmp_path, server={"workers": 2})), bytes(wave("ham", -1))

    def scores():
        return {daemon.post("/v1/classify?user=bob", probe)["score"] for _ in range(12)}

    with daemon:
        for copy in range(4):
            daemon.post("/v1/feedback/spam?user=mallory", bytes(wave("ham", copy)))
        answer = json.loads(daemon.run("classify", "--json", "--user", "bob", "-", input=probe).stdout)
        assert answer["verdict"] != "spam"
        wait_until(lambda: scores() == {answer["score"]}, "the workers to agree")
    with daemon:
        assert scores() == {answer["score"]}


@pytest.mark.parametrize(
    ("name", "reject_threshold", "budgets_taught"),
    [("spamassassin", 0.999, 0), ("spamassassin", 0.999, 8), ("nvdimm", 0.999, 0), ("nvdimm", None, 0)],
)
def test_light_lessons_on_real_mail_turn_and_refuse_nothing_like_it(name, reject_threshold, budgets_taught):
    """Long messages are the hard ones: their lessons are the lightest, and one passage can decide them."""
    raws = [(Label[label.upper()], path.read_bytes()) for label, path in corpus(name)]
    filter = Filter(ScratchStore(), Settings(policy=PolicySettings(reject_threshold=reject_threshold)))
    filter.catch_up()
    list(filter.teach_all([filter.feedback(read_mail(raw), label) for label, raw in raws[:2000]]))
    # As on a site whose other users have taught so much that only a sample of the slots is kept.
    filter.copy.roster.counts._loads = [budgets_taught * budget for budget in user_counts.BUDGETS]
    later = [raw for _, raw in raws[-120:]]
    mails = [read_mail(raw) for raw in later]

    def judged(mail):
        verdict = filter.classify(mail, Arrival(recipients=("bystander",))).verdict
        return verdict.kind, policy.rejects(verdict, filter.settings.policy)

    before = [judged(mail) for mail in mails]
    for number, label in itertools.product(range(len(later) - 2), Label):
        copies = [read_mail(later[number] + b"\ncopy %d\n" % copy) for copy in range(1 + number % 2)]
        lessons = [filter.rehearse(filter.feedback(copy, label, "ann"), None) for copy in copies]
        # The next messages are often replies that quote it.
        for mail, (kind, is_refused) in zip(mails[number : number + 3], before[number:], strict=False):
            kind_after, is_refused_after = judged(mail)
            assert {kind, kind_after} != {"ham", "spam"} and is_refused_after <= is_refused
        for lesson in lessons:
            filter.copy.apply(lesson, None)
