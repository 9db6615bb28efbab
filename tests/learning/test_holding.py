"""A user's lesson that contradicts the shared verdict is held, until others or the postmaster agree."""

import json
from dataclasses import replace

import pytest

from spamd.config.schema import ModelSettings, PolicySettings, Settings, UserSettings
from spamd.config.users import Users
from spamd.core import MAX_WEIGHT, SITE, Label, Origin
from spamd.filter import Filter
from spamd.learning.history import Selection
from spamd.learning.planning import TRAPS
from spamd.model.scoring import corroboration
from spamd.model.scoring.weighing import probability
from spamd.replica import held as held_lessons
from spamd.scan.policy import log_odds
from spamd.store import codec
from tests.support.daemon import Daemon
from tests.support.learner import Learner, mail_of, message, wave
from tests.support.lessons import add, ledger, lesson
from tests.support.ports import wait_until
from tests.support.samples import sample
from tests.support.stores import KINDS, store_maker


@pytest.fixture
def site():
    learner = Learner(60)
    assert learner.verdict(wave(-1)).kind == "ham"
    return learner


def held(site):
    return [each.user for each in site.filter.history.held(Selection())]


def scores(site):
    return [site.score(each, "bob") for each in (wave(-1), wave(0), sample("ham", 1), sample("spam", 1))]


def undo(site, **selection):
    history = site.filter.history
    fates = [fate for _, fate in history.undo(history.plan_undo(Selection(**selection)), "undoing")]
    site.filter.catch_up()
    return fates


def report(site, *users):
    return [site.teach(wave(copy), "spam", user).is_held for copy, user in enumerate(users)]


def test_a_held_lesson_works_for_its_user_and_changes_nobody_elses_score(site):
    before = scores(site)
    assert report(site, "ann") == [True]
    assert site.verdict(wave(0), "ann").kind == "spam" and site.score(wave(-1), "ann") > before[0] + 3
    assert scores(site) == before
    site.forget(wave(0), "ann")
    assert held(site) == [] and site.score(wave(-1), "ann") == before[0]


def test_two_users_turn_no_verdict_however_many_copies_they_mark(site):
    before = scores(site)
    assert all(report(site, *["ann", "ben"] * 5))
    assert site.filter.releaser.review() == 0 and scores(site) == before


def test_three_users_settle_the_next_copy_though_each_teaches_through_another_process(site):
    for copy, user in enumerate(["ann", "ben", "cat"]):
        command = Filter(site.filter.store, Settings(), only_for=())
        [taught] = command.teach_all([command.feedback(mail_of(wave(copy)), Label.SPAM, user)])
    site.filter.catch_up()
    assert not taught.is_held and held(site) == []
    assert {site.verdict(wave(-1), user).kind for user in ("ann", "bob", SITE)} == {"spam"}
    assert site.filter.audit().passed


def test_three_users_who_mark_different_mail_are_no_quorum(site):
    for user in "ann", "ben", "cat":
        site.teach(wave(0, name=user), "spam", user)
    assert held(site) == ["ann", "ben", "cat"]


def test_one_users_flood_does_not_hide_a_wave(site, monkeypatch):
    monkeypatch.setattr(held_lessons, "RECENT", 10)
    site.filter.adopt(site.filter.settings, site.filter.users)
    report(site, "ann", "ben")
    for number in range(30):
        site.teach(sample("ham", number), "spam", "mallory")
    assert not site.teach(wave(2), "spam", "cat").is_held


def test_undoing_each_user_after_a_release_restores_every_score(site):
    before = ledger(site.filter.store), scores(site)
    report(site, "ann", "ben", "cat")
    for user in "ben", "cat", "ann":
        assert undo(site, user=user) == ["undone", "undone"]
    assert (ledger(site.filter.store), scores(site)) == before


def test_undoing_a_batch_takes_back_the_release_of_its_lesson_and_the_releases_that_it_caused(site):
    def teach(copy, user):
        site.filter.teach(site.filter.feedback(mail_of(wave(copy)), Label.SPAM, user, Origin("learn", user)))

    before = scores(site)
    teach(0, "ann"), teach(1, "ben"), teach(2, "cat")
    assert undo(site, batch="ann") == ["undone", "undone"]
    undo(site, batch="cat")
    assert held(site) == ["ben"] and scores(site) == before


def test_a_lesson_is_released_once_others_have_borne_it_out(site):
    report(site, "ann")
    assert site.filter.releaser.review() == 0
    for copy in range(100, 110):
        site.teach(wave(copy), "spam")
    assert site.filter.releaser.review() == 1 and held(site) == []


def test_an_undone_approval_is_exact_and_only_another_approval_releases_that_lesson(site):
    filter = site.filter
    report(site, "ann")
    before = ledger(filter.store), scores(site)
    assert filter.releaser.approve(filter.history.held(Selection()), "approval") == 1
    assert site.verdict(wave(-1), "bob").kind == "spam"
    assert undo(site, batch="approval") == ["undone"]
    assert (ledger(filter.store), scores(site)) == before
    for copy in range(100, 110):
        site.teach(wave(copy), "spam")
    assert filter.releaser.review() == 0
    assert filter.releaser.approve(filter.history.held(Selection()), "again") == 1


def refuse_from(site, threshold):
    site.filter.adopt(Settings(policy=PolicySettings(reject_threshold=threshold)), site.filter.users)


def novelty(copy):
    """Copies of a message of which the site knows no word."""
    return message(" ".join(f"w{number}x" for number in [*range(150), 1_000 + copy]), "It", "it@example.com")


def test_one_user_gets_nobody_elses_mail_refused_though_it_is_just_under_the_line(site):
    probe = wave(-1, style="spam")
    limit = site.score(probe) + 0.05
    refuse_from(site, probability(limit))
    for copy in range(20):
        site.teach(wave(copy, style="spam"), "spam", "ann")
        site.filter.releaser.review()
        assert site.score(probe, "bob") < limit and site.verdict(probe, "bob").action == "deliver"


def test_two_users_get_new_spam_flagged_for_others_but_not_refused(site):
    refuse_from(site, 0.999)
    for copy, user in enumerate(["ann", "ben"] * 5):
        site.teach(novelty(copy), "spam", user)
        site.filter.releaser.review()
        verdict = site.verdict(novelty(-1), "bob")
        assert (verdict.kind, verdict.action) == ("spam", "deliver")
        assert verdict.score < log_odds(0.999) < verdict.model_score
    for copy in range(10, 13):
        site.teach(novelty(copy), "spam")
    assert site.verdict(novelty(-1), "bob").action == "reject"


def test_one_lesson_of_the_sites_gets_mail_refused_unless_it_could_be_a_users(site):
    refuse_from(site, 0.999)
    site.teach(novelty(0), "spam")
    before = site.verdict(novelty(-1))
    site.teach(novelty(1), "spam", "ann")
    assert (before.action, site.verdict(novelty(-1)).action) == ("reject", "deliver")
    assert site.filter.audit().passed
    site.forget(novelty(1), "ann")
    assert site.verdict(novelty(-1)) == before


def outcome(site, given):
    verdict = site.verdict(given, "bob")
    return verdict.kind, verdict.action


def test_a_lesson_from_before_the_site_began_to_refuse_gets_no_mail_refused(site):
    site.teach(novelty(0), "spam", "ann")
    refuse_from(site, 0.999)
    assert outcome(site, novelty(-1)) == ("spam", "deliver")


def test_one_lesson_of_the_user_who_taught_the_model_gets_no_mail_refused_unless_they_are_trusted():
    def after_a_lesson(*trusted):
        site = Learner()
        settings = Settings(
            users=UserSettings(trusted=trusted), policy=PolicySettings(reject_threshold=0.999)
        )
        site.filter.adopt(settings, site.filter.users)
        for number in range(60):
            for label in "ham", "spam":
                site.teach(sample(label, number), label, "ann")
        site.teach(novelty(0), "spam", "ann")
        return outcome(site, novelty(-1))

    assert (after_a_lesson(), after_a_lesson("ann")) == (("spam", "deliver"), ("spam", "reject"))


def test_words_that_one_user_pastes_into_a_copy_of_a_wave_get_no_mail_refused(site):
    refuse_from(site, 0.999)
    pasted, copy = " ".join(f"w{number}x" for number in range(60)), wave(0)
    copy.set_content(f"{pasted} {copy.get_content()}")
    for user, each in ("eve", copy), ("ben", wave(1)), ("cat", wave(2)):
        site.teach(each, "spam", user)
    assert held(site) == [] and outcome(site, message(pasted, "It", "it@example.com")) == ("spam", "deliver")


@pytest.mark.parametrize("words", [12, 60])
def test_a_passage_that_one_user_pastes_into_many_messages_gets_no_mail_refused(site, words):
    refuse_from(site, 0.999)
    pasted = " ".join(f"w{number}x" for number in range(words))
    for copy in range(12):
        padding = " ".join(f"p{copy}q{number}x" for number in range(150))
        site.teach(message(f"{padding} {pasted}", f"s{copy}", f"a@{copy}.example"), "spam", "eve")
        site.filter.releaser.review()
        assert site.verdict(message(pasted, "It", "it@example.com"), "bob").action == "deliver"
    assert held(site) == ["eve"] * 6


def test_a_lesson_on_mail_that_is_refused_already_carries_no_other_mail_along(site):
    refuse_from(site, 0.999)
    before = scores(site)
    assert site.verdict(wave(0, style="spam")).action == "reject"
    assert site.teach(wave(0, style="spam"), "spam", "ann").is_held
    assert site.filter.releaser.review() == 0 and scores(site) == before


def test_a_lesson_on_mail_beyond_doubt_is_held_though_few_lessons_accuse_it(site):
    settings = Settings(model=ModelSettings(slope=2), policy=PolicySettings(reject_threshold=0.999))
    site.filter.adopt(settings, site.filter.users)
    site.teach(novelty(0), "spam")
    assert site.score(novelty(1)) > 20
    assert site.teach(novelty(1), "spam", "ann").is_held


def weights_of_users(site):
    return [each.weight for each in site.filter.history.lessons(Selection()) if each.user != SITE]


def entrench(site, monkeypatch):
    """Make the store large, with each of its lessons 120 times over, and the wave firm ham."""
    # It has only 60 different messages in a class, so each is a large share of it.
    monkeypatch.setattr(corroboration, "_MOST_SHARE", 0.1)
    site.teach(wave(100), "ham")
    models = list(site.filter.history.lessons(Selection()))
    copies = (replace(each, identity=f"{n}-{each.identity}") for n in range(120) for each in models)
    site.filter.store.replace(copies, overwrite=True)
    site.filter.catch_up()


def test_three_users_settle_firm_ham_with_heavy_lessons_that_undo_exactly(site, monkeypatch):
    entrench(site, monkeypatch)
    before = ledger(site.filter.store), scores(site)
    report(site, "ann", "ben", "cat")
    assert site.verdict(wave(-1), "bob").kind == "spam"
    assert min(weights_of_users(site)) > MAX_WEIGHT and site.filter.audit().passed
    for user in "ann", "ben", "cat":
        undo(site, user=user)
    assert (ledger(site.filter.store), scores(site)) == before


def test_a_wave_that_nothing_can_settle_does_not_drown_a_small_stores_lessons(site):
    site.teach(wave(100), "ham")
    newest = max(site.filter.history.lessons(Selection()), key=lambda each: each.time)
    add(site.filter.store, [replace(newest, identity=f"{n:032x}", weight=50) for n in range(40)])
    site.filter.catch_up()
    report(site, "ann", "ben", "cat")
    assert weights_of_users(site) == [MAX_WEIGHT] * 3


def test_no_lesson_is_heavier_than_usual_where_a_cell_could_overflow(site, monkeypatch):
    entrench(site, monkeypatch)
    monkeypatch.setattr(corroboration, "_SPARE_WEIGHT", 1_000)
    report(site, "ann", "ben", "cat")
    assert weights_of_users(site) == [MAX_WEIGHT] * 3


def test_one_user_cannot_make_a_wave_heavier_by_pasting_wanted_mail_into_a_copy(monkeypatch):
    def weights(pasted):
        site = Learner(60)
        entrench(site, monkeypatch)
        copy = wave(0)
        copy.set_content(pasted + copy.get_content())
        for user, each in ("eve", copy), ("ben", wave(1)), ("cat", wave(2)):
            site.teach(each, "spam", user)
        return weights_of_users(site)

    wanted = sample("ham", 1_001).partition(b"\r\n\r\n")[2].decode()[:200]
    assert weights(wanted + " ") == weights("")


def test_a_user_whose_lessons_are_mostly_held_changes_no_score_by_agreeing_with_the_model(site):
    for number in range(20):
        site.teach(sample("ham", number), "spam", "mallory")
    before = scores(site)
    assert site.teach(wave(0), "ham", "mallory").outcome == "learned"
    assert site.filter.releaser.review() == 0
    assert scores(site) == before


def test_a_user_whose_lessons_are_mostly_held_is_not_believed_on_unsure_mail(site):
    for number in range(20):
        site.teach(sample("ham", number), "spam", "mallory")
    site.filter.adopt(
        Settings(policy=PolicySettings(threshold=0.999999, ham_threshold=1e-12)), site.filter.users
    )
    assert site.verdict(wave(0)).kind == "unsure"
    assert report(site, "mallory", "ann") == [True, False]


def test_the_sites_and_trusted_users_lessons_are_never_held(site):
    site.filter.adopt(Settings(users=UserSettings(trusted=("boss",))), site.filter.users)
    assert not site.teach(sample("ham", 1), "spam", "boss").is_held
    assert not site.teach(sample("ham", 2), "spam").is_held
    assert site.filter.copy.shared_lessons == (60, 62)


def test_nothing_is_held_for_the_user_who_taught_the_model_but_a_newcomers_lesson_is():
    site = Learner()
    for number in range(60):
        for label in "ham", "spam":
            site.teach(sample(label, number), label, "ann")
    assert not site.teach(sample("ham", 100), "spam", "ann").is_held
    assert site.teach(sample("ham", 101), "spam", "mallory").is_held


def test_a_stored_lesson_without_weight_is_not_held_and_keeps_its_bytes(site):
    old = replace(lesson(1, user="ann", weight=0), source="http", seal=b"s")
    assert codec.encode_lesson(old).endswith(b"\x94\xa4http\xa0\xc4\x01s\xc2")
    add(site.filter.store, [old])
    assert held(site) == [] and site.filter.releaser.review() == 0


@pytest.mark.parametrize("kind", KINDS)
def test_every_store_lists_its_held_lessons_whole(kind, tmp_path):
    made = [replace(lesson(n, n % 2, "ann", time=5.0, weight=0), groups=bytes(12)) for n in range(1_100)]
    with store_maker(kind, tmp_path) as make:
        add(store := make(), [*made, lesson(2_000, user="ann")])
        assert set(map(codec.encode_lesson, store.unshared())) == set(map(codec.encode_lesson, made))


def test_the_postmaster_lists_approves_and_undoes_in_the_shell_and_the_console(tmp_path):
    daemon = Daemon(tmp_path)
    for label in "ham", "spam":
        (tmp_path / label).mkdir()
        for number in range(60):
            (tmp_path / label / f"{number}.eml").write_bytes(sample(label, 1000 + number))
        daemon.run("learn", f"--{label}", tmp_path / label)

    def listed():
        return list(map(json.loads, daemon.run("lessons", "--held", "--json").stdout.splitlines()))

    def holders():
        return [each["user"] for each in daemon.request("GET", "/console/teaching")[1]["held"]]

    with daemon:
        daemon.post("/v1/feedback/spam?user=ann", bytes(wave(0)))
        [row] = listed()
        assert (row["user"], row["held"], row["shared"]) == ("ann", True, False)
        assert [each["id"] for each in daemon.request("GET", "/console/teaching")[1]["held"]] == [row["id"]]
        batch = daemon.post(f"/console/approve?user=ann&id={row['id']}", b"")["batch"]
        assert daemon.post("/v1/classify?user=bob", bytes(wave(-1)))["verdict"] == "spam"
        daemon.post(f"/console/undo?batch={batch}", b"")
        approval = daemon.run("approve", row["id"])
        assert approval.stdout.split() == ["1", "approved"]
        daemon.run("undo", "--batch", approval.stderr.split()[-1])

        daemon.post("/v1/feedback/spam?user=ben", bytes(wave(0, "other")))
        assert holders() == ["ben", "ann"]
        for copy in range(1, 11):
            daemon.post("/v1/feedback/spam", bytes(wave(copy, "other")))
        wait_until(lambda: holders() == ["ann"], "the release")


def test_one_person_under_three_names_is_no_quorum(site, tmp_path):
    report(site, "ann", "ann+shop", "a.smith")
    (aliases := tmp_path / "aliases").write_text("a.smith ann\n")
    settings = Settings(users=UserSettings(aliases_file=aliases))
    site.filter.adopt(settings, Users.load(settings.users))
    assert site.teach(wave(5), "spam", "ben").is_held
    assert not site.teach(wave(6), "spam", "cat").is_held


def test_two_users_and_a_trap_which_either_could_write_to_are_no_quorum(site):
    assert all(report(site, "ann", TRAPS, "ben", TRAPS))


def test_three_users_in_one_import_settle_the_very_same_message(site):
    marks = [site.filter.feedback(mail_of(wave(0)), Label.SPAM, user) for user in ("ann", "ben", "cat")]
    assert [each.is_held for each in site.filter.teach_all(marks)] == [False] * 3
    assert site.verdict(wave(-1), "bob").kind == "spam" and site.filter.audit().passed


def test_three_users_settle_a_wave_of_wanted_mail(site):
    assert site.verdict(wave(-1, style="spam")).kind == "spam"
    for copy, user in enumerate(["ann", "ben", "cat"]):
        site.teach(wave(copy, style="spam"), "ham", user)
    assert site.verdict(wave(-1, style="spam"), "bob").kind == "ham"


def test_relabelling_and_forgetting_held_and_released_lessons_leaves_no_trace(site):
    before = scores(site)
    report(site, "ann", "ben", "cat")
    assert site.teach(wave(2), "ham", "cat").is_held
    assert not site.teach(wave(2), "spam", "cat").is_held
    assert site.filter.audit().passed
    for copy, user in enumerate(["ann", "ben", "cat"]):
        site.forget(wave(copy), user)
    assert scores(site) == before and held(site) == [] and site.filter.audit().passed


def test_held_lessons_come_back_from_a_backup_and_still_count_toward_a_quorum(site, tmp_path):
    report(site, "ann", "ben")
    site.filter.back_up(tmp_path / "backup")
    restored = Learner()
    restored.filter.restore(tmp_path / "backup", overwrite=False)
    restored.filter.catch_up()
    assert held(restored) == ["ann", "ben"] and scores(restored) == scores(site)
    assert not restored.teach(wave(2), "spam", "cat").is_held
    assert restored.filter.audit().passed
