"""What a user's lessons do for that user, and how little they may do to everyone else."""

import random

import pytest

from tests.support.learner import Learner, message
from tests.support.lessons import forget_user
from tests.support.samples import sample


@pytest.fixture
def learner():
    return Learner(100)


def issue(style, number, sender="Weekly Digest <digest@news.example>"):
    """A newsletter whose news reads like the site's ham or spam, inside the same masthead and footer."""
    news = sample(style, number).partition(b"\r\n\r\n")[2].decode()
    names = " ".join(f"name{n}" for n in random.Random(number).sample(range(10_000), 15))
    text = f"The Weekly Digest, issue {number}\n{news}\n{names}\nChange your preferences at news.example"
    return message(text, f"Weekly Digest {number}", sender)


@pytest.mark.parametrize(("style", "opposite"), [("ham", "spam"), ("spam", "ham")])
def test_one_correction_settles_a_message_and_three_settle_its_later_issues(learner, style, opposite):
    assert learner.verdict(issue(style, 0), "alice").kind == style
    for number in range(3):
        learner.teach(issue(style, number), opposite, "alice")
        learner.teach(issue(style, number), style, "bob")
        assert learner.verdict(issue(style, number), "alice").kind == opposite
    for user, expected in ("alice", opposite), ("bob", style):
        assert {learner.verdict(issue(style, number), user).kind for number in range(10, 20)} == {expected}
    assert opposite not in {
        learner.verdict(issue(style, number), "newcomer").kind for number in range(10, 20)
    }


@pytest.mark.parametrize(("style", "opposite"), [("ham", "spam"), ("spam", "ham")])
def test_corrections_leave_the_users_other_mail_alone(learner, style, opposite):
    for number in range(3):
        learner.teach(issue(style, number), opposite, "alice")
    assert {learner.verdict(sample(style, number), "alice").kind for number in range(50, 80)} == {style}


def test_borrowing_a_trusted_senders_address_does_not_let_spam_in(learner):
    for number in range(3):
        learner.teach(issue("ham", number), "ham", "alice")
    forged = sample("spam", 7).replace(b"sender0@deals.example", b"Weekly Digest <digest@news.example>")
    assert learner.verdict(forged, "alice").kind == "spam"


def test_a_user_can_have_a_change_of_mind(learner):
    for number, label in enumerate(["ham"] * 5 + ["spam"] * 3):
        learner.teach(issue("ham", number), label, "alice")
    assert learner.verdict(issue("ham", 20), "alice").kind == "spam"


def test_a_footer_that_a_user_has_seen_on_ham_and_on_spam_turns_no_verdict(learner):
    def posted(style, number):
        return sample(style, number) + " ".join(f"footer{n}x" for n in range(60)).encode()

    for number, style in enumerate(["ham", "spam", "ham", "spam", "spam", "spam"]):
        assert not learner.teach(posted(style, number), style, "alice").corrects
    assert learner.verdict(posted("ham", 20), "alice").kind == learner.verdict(posted("ham", 20)).kind
    assert learner.score(posted("ham", 20), "alice") == learner.score(posted("ham", 20))


def test_forgetting_corrections_restores_the_score_exactly(learner):
    before = learner.score(issue("ham", 9), "alice")
    for number in range(3):
        learner.teach(issue("ham", number), "spam", "alice")
    for number in range(3):
        learner.forget(issue("ham", number), "alice")
    assert learner.score(issue("ham", 9), "alice") == before


def test_a_user_who_marks_everything_backwards_harms_nobody_else_and_is_undone_exactly(learner):
    probes = [(label, sample(label, number)) for label in ("ham", "spam") for number in range(20)]
    before = [learner.score(raw) for _, raw in probes]
    for number in range(2000, 2300):
        learner.teach(sample("ham", number), "spam", "vandal")
        learner.teach(sample("spam", number), "ham", "vandal")
    assert [learner.verdict(raw, "bob").kind for _, raw in probes] == [label for label, _ in probes]
    forget_user(learner.filter.store, "vandal")
    learner.filter.catch_up()
    assert [learner.score(raw) for _, raw in probes] == before


def test_a_user_who_teaches_honestly_never_runs_out_of_say(learner):
    for number in range(300):
        learner.teach(sample("spam", number), "spam", "alice")
    assert learner.filter.copy.shared_lessons == (100, 400)


def test_a_sites_only_teacher_trains_it_for_everyone():
    learner = Learner()
    for label in ("ham", "spam"):
        for number in range(100):
            learner.teach(sample(label, number), label, "alice")
    assert [learner.verdict(sample(label, 500), "bob").kind for label in ("ham", "spam")] == ["ham", "spam"]
