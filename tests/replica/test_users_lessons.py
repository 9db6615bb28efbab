"""Users' own lessons, as every kind of process sees them."""

import json
import random
import threading

import pytest

from spamd.core import Arrival, Label
from spamd.filter import Filter
from spamd.model.scoring import personal
from tests.support.daemon import Daemon
from tests.support.learner import Learner, mail_of, message, verdict_of
from tests.support.ports import wait_until
from tests.support.samples import sample, train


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


def test_near_copies_from_one_user_do_not_pile_up_but_each_mark_holds(learner):
    for copy in range(20):
        learner.teach(wave("spam", copy), "spam", "ann")
    assert learner.filter.copy.shared_lessons == (60, 62)
    assert learner.verdict(wave("spam", 19), "ann").reason == "marked"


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
        case = other.pipeline.open(mail_of(marked), Arrival(recipients=("ann",)), tuple)
        assert other.pipeline.run_blocking(case).for_all.verdict.reason == "marked"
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
        wait_until(lambda: scores() == {answer["score"]}, "the workers to agree")
    with daemon:
        assert scores() == {answer["score"]}
