"""Any teaching can be listed, and taken back to the last digit."""

import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamd.config.schema import HistorySettings, Settings
from spamd.core import SITE, Label, Origin
from spamd.filter import Filter
from spamd.learning.history import Selection, new_batch
from spamd.mail.reader import read_mail
from spamd.store.sqlite import ScratchStore
from tests.support.learner import verdict_of
from tests.support.lessons import ledger
from tests.support.samples import sample
from tests.support.stores import store_maker

HAM, SPAM = Label
MAILS = [read_mail(sample(label, number), learning=True) for number in range(6) for label in ("ham", "spam")]


@pytest.fixture(params=["sqlite", "redis"])
def site(request, tmp_path):
    with store_maker(request.param, tmp_path) as make, make() as store:
        site = Filter(store, Settings())
        site.catch_up()
        teach(site, MAILS[0::2], HAM)
        teach(site, MAILS[1::2], SPAM)
        yield site


def teach(site, mails, label, user=SITE):
    origin = Origin("learn", new_batch())
    list(site.teach_all(site.feedback(mail, label, user, origin) for mail in mails))
    return origin.batch


def undo(site, batch=None, **selection):
    plan = site.history.plan_undo(Selection(batch=batch, **selection))
    fates = [fate for _, fate in site.history.undo(plan, "undo")]
    site.catch_up()
    return fates


def state(site):
    scores = [verdict_of(site, mail, user).model_score for mail in MAILS[:4] for user in (SITE, "ann")]
    return ledger(site.store), scores


def test_junk_taught_as_ham_and_then_forgotten_comes_back_as_it_was(site):
    before = state(site)
    mistake = teach(site, MAILS[1::2], HAM)
    forgetting = teach(site, MAILS[1::2], None)
    assert undo(site, mistake) == ["changed since"] * 6
    assert undo(site, forgetting) == undo(site, mistake) == ["undone"] * 6
    assert state(site) == before and site.audit().passed


def test_one_users_changes_go_and_the_others_stay(site):
    teach(site, MAILS[:3], SPAM, "ann")
    before, since = state(site), time.time()
    teach(site, MAILS, HAM, "bob")
    teach(site, MAILS[:5], SPAM, "bob")
    assert undo(site, user="bob") == ["undone"] * 17
    assert undo(site, user="bob") == undo(site, since=since) == []
    assert state(site) == before


def test_an_undo_can_itself_be_undone(site):
    batch = teach(site, MAILS, SPAM)
    after = state(site)
    undo(site, batch)
    assert undo(site, "undo") == ["undone"] * 6
    assert state(site) == after


def test_an_interrupted_undo_is_finished_by_running_it_again(site):
    before, since = state(site), time.time()
    for label in (SPAM, None, HAM):
        teach(site, MAILS, label, "ann")
    site.store.batch_size = 5
    undoing = site.history.undo(site.history.plan_undo(Selection(since=since)), "first")
    for _ in range(14):
        next(undoing)
    undoing.close()
    assert undo(site, since=since) == ["undone"] * 21
    assert state(site) == before


def test_a_mark_that_changes_between_plan_and_undo_is_left_alone(site):
    taught = site.teach(site.feedback(MAILS[0], SPAM, "ann"))
    plan = site.history.plan_undo(Selection(event=taught.event))
    site.teach(site.feedback(MAILS[0], HAM, "ann"))
    assert [fate for _, fate in site.history.undo(plan, "")] == ["changed since"]
    assert [each.label for each in site.history.lessons(Selection(user="ann"))] == [HAM]


def test_a_flood_erases_only_its_own_history_and_undo_says_what_it_no_longer_reaches(site):
    teach(site, MAILS[:2], SPAM, "bob")
    for label in (HAM, SPAM, HAM):
        teach(site, MAILS, label, "ann")
    replace(site.history, settings=HistorySettings(max_changes=12)).trim()
    assert site.history.count_too_old(Selection(user="ann")) == 7
    assert undo(site, user="ann") == ["undone"] * 5
    assert undo(site, user="bob") == ["undone"] * 2
    replace(site.history, settings=HistorySettings(max_age_days=0)).trim()
    assert list(site.history.events()) == []


def test_a_backup_carries_the_history(site, tmp_path):
    before = state(site)
    batch = teach(site, MAILS, HAM)
    site.back_up(tmp_path / "backup")
    restored = Filter(ScratchStore(), Settings())
    restored.restore(tmp_path / "backup", overwrite=False)
    assert undo(restored, batch) == ["undone"] * 6
    assert state(restored) == before


STEPS = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from([HAM, SPAM, None]), st.sampled_from([SITE, "ann"]))
)


@settings(max_examples=25)
@given(STEPS, STEPS)
def test_undoing_all_since_a_moment_returns_to_that_moment(earlier, later):
    site = Filter(ScratchStore(), Settings())
    site.catch_up()
    for number, label, user in earlier:
        site.teach(site.feedback(MAILS[number], label, user))
    before, since = state(site), time.time()
    for number, label, user in later:
        site.teach(site.feedback(MAILS[number], label, user))
    assert set(undo(site, since=since)) <= {"undone"}
    assert state(site) == before
