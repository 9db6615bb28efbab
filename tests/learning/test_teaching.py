from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from spamd.config.schema import ExpirySettings, ModelSettings, Settings, StoreSettings
from spamd.core import SITE, Label
from spamd.errors import StoreUnavailable
from spamd.filter import Filter
from spamd.learning.auditing import audit
from spamd.learning.expiry import expire
from spamd.learning.planning import Feedback
from spamd.mail.reader import read_mail
from spamd.model.features import tokenise
from spamd.replica import model_copy
from spamd.store.interface import CHANGES_KEPT
from spamd.store.opening import open_store
from spamd.store.sqlite import ScratchStore
from tests.support.learner import verdict_of
from tests.support.lessons import add, forget_user, lesson
from tests.support.samples import sample

HAM, SPAM = Label
PROBES = [read_mail(sample(label, number)) for label in ("ham", "spam") for number in range(3)]


def feedback(mail, label, user=SITE):
    return Feedback(mail.identity, user, label, tokenise(mail).features)


def outcomes(trained, *batch):
    return [taught.outcome for taught in trained.teach_all(batch)]


def scores(trained, user=SITE):
    return [verdict_of(trained, mail, user).score for mail in PROBES]


def follower(trained, **options):
    other = Filter(trained.store, trained.settings, **options)
    other.catch_up()
    return other


def test_learning_twice_counts_once_relabelling_moves_and_forgetting_restores(trained):
    before, mail = scores(trained), PROBES[0]
    assert outcomes(trained, feedback(mail, SPAM), feedback(mail, SPAM)) == ["learned", "unchanged"]
    assert verdict_of(trained, mail).score > before[0]
    assert outcomes(trained, feedback(mail, HAM)) == ["relabelled"]
    assert trained.copy.census.lessons == (101, 100)
    assert outcomes(trained, feedback(mail, None), feedback(mail, None)) == ["forgotten", "unchanged"]
    assert scores(trained) == before


def test_a_relabelled_lesson_is_what_it_would_have_been_the_first_time(trained):
    list(trained.teach_all([feedback(PROBES[0], HAM)]))
    direct = scores(trained)
    list(trained.teach_all([feedback(PROBES[0], label) for label in (None, SPAM, HAM)]))
    assert scores(trained) == direct


def test_a_lesson_from_another_tokeniser_is_undone_exactly(trained):
    before, features = scores(trained), tokenise(PROBES[1]).features
    list(
        trained.teach_all(
            [
                Feedback(
                    PROBES[0].identity, SITE, SPAM, structs.replace(features, version=features.version - 1)
                )
            ]
        )
    )
    assert scores(trained) != before
    assert outcomes(trained, feedback(PROBES[0], None)) == ["forgotten"]
    assert scores(trained) == before


def test_a_batch_teaches_what_single_lessons_would():
    batch = [feedback(read_mail(sample(str(label), n)), label, "ann") for n in range(20) for label in Label]
    together, singly = Filter(ScratchStore(), Settings()), Filter(ScratchStore(), Settings())
    list(together.teach_all(batch))
    list(map(singly.teach, batch))
    assert scores(together) == scores(singly)
    assert scores(together, "ann") == scores(singly, "ann")


@pytest.mark.parametrize("user", [SITE, "ann"])
def test_a_batch_relabels_as_single_lessons_would(user):
    batch = [feedback(read_mail(sample(str(label), n)), label, user) for n in range(20) for label in Label]
    together, singly = Filter(ScratchStore(), Settings()), Filter(ScratchStore(), Settings())
    for turn in [replace(each, label=HAM) for each in batch], batch:
        list(together.teach_all(turn))
        list(map(singly.teach, turn))
    assert scores(together) == scores(singly) == scores(follower(together))
    assert scores(together, user) == scores(singly, user)


def test_repeats_in_a_batch_cost_no_write_of_their_own(monkeypatch):
    trained, writes = Filter(ScratchStore(), Settings()), []
    swap = trained.store.swap
    monkeypatch.setattr(
        trained.store, "swap", lambda swaps, history: writes.append(swaps) or swap(swaps, history)
    )
    first, second = (feedback(mail, HAM) for mail in PROBES[:2])
    results = outcomes(trained, first, first, second, first, replace(first, label=SPAM), first, first)
    assert results == [
        "learned",
        "unchanged",
        "learned",
        "unchanged",
        "relabelled",
        "relabelled",
        "unchanged",
    ]
    assert [len(swaps) for swaps in writes] == [4]


def test_a_batch_that_loses_some_races_reports_each_outcome_in_its_place():
    store = ScratchStore()
    batch = [feedback(read_mail(sample("spam", number)), SPAM) for number in range(40)]
    swap, rival = store.swap, Filter(store, Settings())

    def after_the_rival(swaps, history):
        store.swap = swap
        for each in batch[3], batch[35]:
            list(rival.teach_all([each]))
        return swap(swaps, history)

    store.swap = after_the_rival
    results = outcomes(Filter(store, Settings()), *batch)
    assert results == ["unchanged" if number in (3, 35) else "learned" for number in range(40)]
    assert store.census().lessons == (0, 40) and audit(store).passed


def test_a_batch_stops_at_the_stores_first_failure_and_leaves_the_copy_clean(monkeypatch):
    trained, calls = Filter(ScratchStore(), Settings()), []

    def away(swaps, history):
        calls.append(swaps)
        raise StoreUnavailable("away")

    monkeypatch.setattr(trained.store, "swap", away)
    with pytest.raises(StoreUnavailable):
        list(trained.teach_all([feedback(read_mail(sample("spam", number)), SPAM) for number in range(40)]))
    assert len(calls) == 1 and trained.copy.shared_lessons == (0, 0)


def test_it_abstains_until_both_classes_have_enough_lessons():
    trained = Filter(ScratchStore(), Settings(model=ModelSettings(min_lessons=3)))
    for number, label in enumerate([HAM] * 4 + [SPAM] * 3):
        assert verdict_of(trained, PROBES[0]).kind == "unscored"
        list(trained.teach_all([feedback(read_mail(sample(str(label), 50 + number)), label)]))
    assert verdict_of(trained, PROBES[0]).kind != "unscored"


def test_only_a_lesson_against_the_verdict_is_a_correction(trained):
    taught = list(trained.teach_all([feedback(PROBES[0], HAM), feedback(PROBES[1], SPAM)]))
    assert [each.corrects for each in taught] == [False, True]


def test_each_user_keeps_their_own_mark_and_the_clues_still_add_up(trained):
    before, mail = scores(trained), PROBES[0]
    list(trained.teach_all([feedback(mail, SPAM, "ann"), feedback(mail, HAM, "bob")]))
    for node in (trained, follower(trained), follower(trained, only_for=["ann", "bob"])):
        assert [verdict_of(node, mail, user).kind for user in ("ann", "bob")] == ["spam", "ham"]
    verdict = verdict_of(trained, mail, "ann", clues=5)
    assert sum(
        clue.weight for clue in verdict.explanation.clues
    ) + verdict.explanation.remainder == pytest.approx(verdict.score)
    assert forget_user(trained.store, "ann") == forget_user(trained.store, "bob") == 1
    trained.catch_up()
    assert scores(trained) == scores(trained, "ann") == before


def test_a_layer_that_was_loaded_ahead_of_its_copy_counts_nothing_twice(trained):
    behind = follower(trained)
    list(
        trained.teach_all(
            [feedback(mail, label, "ann") for mail in PROBES[:2] for label in (SPAM, HAM, SPAM)]
        )
    )
    list(trained.teach_all([feedback(PROBES[1], None, "ann")]))
    behind.copy.personal("ann")
    behind.catch_up()
    assert scores(behind, "ann") == pytest.approx(scores(trained, "ann"), abs=1e-12)


def test_layers_stay_within_their_budget_and_come_back_when_needed(trained):
    list(trained.teach_all([feedback(PROBES[0], SPAM, f"user{number}") for number in range(40)]))
    node = follower(trained)
    node.copy.personal("user0")
    node.copy.layers.budget = 5 * node.copy.layers.nbytes
    assert all(verdict_of(node, PROBES[0], f"user{number}").kind == "spam" for number in range(40))
    assert len(node.copy.layers) == 5
    assert [node.copy.lacks(user) for user in ("user0", "user39", "stranger")] == [True, False, False]


def test_room_for_a_heavy_users_layer_is_made_before_it_is_built_and_then_given_back(trained, monkeypatch):
    list(trained.teach_all([feedback(PROBES[0], SPAM, f"user{number}") for number in range(9)]))
    copy, lessons_of, held = follower(trained).copy, trained.store.lessons_of, []
    copy.personal("user0")
    monkeypatch.setattr(model_copy, "_HEAVY", 0)
    monkeypatch.setattr(model_copy, "_HEAVY_LAYER_BYTES", copy.layers.nbytes)
    monkeypatch.setattr(
        trained.store, "lessons_of", lambda user: held.append(len(copy.layers)) or lessons_of(user)
    )
    copy.layers.budget = 5 * copy.layers.nbytes
    for number in range(1, 9):
        copy.personal(f"user{number}")
    assert (max(held), len(copy.layers)) == (4, 5)


def test_two_nodes_that_teach_the_same_mail_at_once_teach_it_once(redis_server):
    nodes = [
        Filter(open_store(StoreSettings(redis_server.url, timeout_seconds=30)), Settings()) for _ in "ab"
    ]
    batch = [feedback(read_mail(sample("spam", number)), SPAM) for number in range(40)]
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda node: [node.teach(each).outcome for each in batch], nodes)
    assert all(sorted(pair) == ["learned", "unchanged"] for pair in zip(first, second, strict=True))
    assert nodes[0].store.census().lessons == (0, 40)
    assert audit(nodes[0].store).passed


@pytest.mark.parametrize("event", ["flush", "restore", "long absence"])
def test_a_copy_that_lost_the_thread_loads_the_store_again(redis_server, event):
    with open_store(StoreSettings(redis_server.url, timeout_seconds=30)) as store:
        trained = Filter(store, Settings())
        list(trained.teach_all([feedback(mail, SPAM) for mail in PROBES]))
        if event == "flush":
            redis_server.client.flushall()
        if event == "restore":
            store.replace([lesson(99_999)], overwrite=True)
        add(store, [lesson(n, size=2) for n in range(CHANGES_KEPT + 300 if event == "long absence" else 9)])
        trained.catch_up()
        slots = np.union1d(np.arange(2_000, dtype=np.uint32), tokenise(PROBES[0]).features.slots)
        mine, stored = trained.copy.counts(slots), store.read_table()[1].counts(slots)
        assert (mine.cells.tolist(), mine.tally.tolist()) == (stored.cells.tolist(), stored.tally.tolist())


def test_a_flood_of_spam_expires_only_spam_and_age_spares_each_class_a_floor():
    store, day = ScratchStore(), 86_400
    add(store, [lesson(number, HAM, time=number * day) for number in range(80)])
    add(store, [lesson(number, SPAM, time=number * day) for number in range(100, 400)])
    settings = Settings(expiry=ExpirySettings(max_lessons=100, max_age_days=0, keep_lessons=60))
    assert (sum(expire(store, settings)), store.census().lessons) == (200, (80, 100))
    settings = replace(settings, expiry=replace(settings.expiry, max_age_days=90))
    assert (sum(expire(store, settings, now=400 * day)), store.census().lessons) == (30, (60, 90))
    assert store.oldest(SPAM, 0, 400 * day)[0].time == 310 * day
    assert audit(store).passed


def test_a_flood_of_personal_lessons_pushes_out_nothing_shared():
    store = ScratchStore()
    add(store, [lesson(number) for number in range(60)])
    add(store, [lesson(number, user="vandal", weight=0) for number in range(100, 200)])
    assert sum(expire(store, Settings(expiry=ExpirySettings(max_lessons=60, max_age_days=0)))) == 40
    assert (forget_user(store, "vandal"), store.census().lessons) == (60, (0, 60))


@pytest.mark.parametrize("user", [SITE, "ann"])
def test_one_lesson_takes_at_most_three_round_trips_to_redis(redis_server, monkeypatch, user):
    with open_store(StoreSettings(redis_server.url, timeout_seconds=30)) as store:
        Filter(store, Settings()).teach(feedback(PROBES[1], HAM, user))
        node, trips, run = Filter(store, Settings()), [], store.server.run
        node.catch_up()
        monkeypatch.setattr(store.server, "run", lambda work: trips.append(work) or run(work))
        assert node.teach(feedback(PROBES[0], SPAM, user)).outcome == "learned"
        assert len(trips) == (3 if user else 2)
        assert node.health().lessons == (1, 1)
