"""What is a user's move and what is not, on real Dovecot and Cyrus."""

from datetime import UTC, datetime

import pytest

from spamd.imap.watch import polling, survey
from tests.support.imap_servers import Cyrus, PlainDovecot
from tests.support.polled import Polled, lessons
from tests.support.samples import sample

A, B, C = (sample("spam", number) for number in range(3))
FILED = b"X-Spamd-Verdict: spam\r\n" + sample("ham", 9)
LAST_YEAR = datetime(datetime.now().year - 1, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module", params=[PlainDovecot, Cyrus])
def server(request):
    with request.param() as running:
        yield running


@pytest.fixture
def user(server):
    user = server.new_user()
    yield user
    user.imap.logout()


@pytest.fixture
def watch(server, user):
    """Start watching, with any further settings. The first look must teach what `expected` says."""
    started = []

    def start(expected=(), **keys):
        started.append(Polled(user.url, password_file=server.password_file, **keys))
        assert started[-1].poll() == list(expected)
        return started[-1]

    yield start
    for each in started:
        each.poller.disconnect()


def test_into_junk_is_spam_a_rescue_is_ham_and_no_flag_changes(user, watch):
    user.add("INBOX", A, B)
    account = watch()
    user.move("INBOX", "Junk", A)
    assert account.poll() == lessons(spam=[A])
    assert account.poll() == []
    user.move("Junk", "Work/2026")
    assert account.poll() == lessons(ham=[A])
    user.move("Work/2026", "Junk/Phishing")
    assert account.poll() + account.poll() + account.poll() == lessons(spam=[A])
    user.move("Junk/Phishing", "Junk")
    assert account.poll() == []
    assert {*user.flags("Junk").values(), *user.flags("INBOX").values()} <= {(), (b"\\Recent",)}


def test_what_was_there_before_or_is_delivered_into_junk_is_no_lesson_until_it_is_rescued(user, watch):
    user.add("Junk", A)
    account = watch()
    user.add("Junk", FILED, B)
    user.add("INBOX", C)
    assert account.poll() == []
    user.move("Junk", "INBOX")
    assert account.poll() == lessons(ham=[A, FILED, B])
    user.move("INBOX", "Junk", FILED)
    assert account.poll() == lessons(spam=[FILED])


@pytest.mark.parametrize("folder", ["Trash", "Trash/Old", "Éléments supprimés", "Корзина", "Sent", "Spam"])
def test_a_move_from_junk_to_anything_like_trash_teaches_nothing(user, watch, folder):
    user.add("Junk", A)
    user.add("INBOX", B)
    account = watch()
    user.move("Junk", folder)
    user.move("INBOX", folder)
    assert account.poll() + account.poll() == []


def test_emptying_junk_teaches_nothing_even_if_the_original_stayed_in_the_inbox(user, watch):
    user.add("INBOX", A)
    user.add("Junk", B)
    account = watch()
    user.copy("INBOX", "Junk")
    assert account.poll() == lessons(spam=[A])
    user.delete("Junk")
    user.add("INBOX", C)
    assert account.poll() == []


@pytest.mark.parametrize("expunge", [True, False])
def test_a_rescue_by_copying_counts_once_the_original_is_deleted(user, watch, expunge):
    user.add("Junk", A)
    account = watch()
    user.copy("Junk", "INBOX")
    assert account.poll() == []
    user.delete("Junk", expunge=expunge)
    assert account.poll() == lessons(ham=[A])


def test_a_move_by_uploading_counts_in_either_order(user, watch):
    user.add("INBOX", A)
    account = watch()
    user.delete("INBOX")
    assert account.poll() == []
    user.add("Junk", b"X-Mozilla-Status: 0001\r\n" + A)
    assert account.poll() == lessons(spam=[A])
    user.add("INBOX", A)
    user.delete("Junk")
    assert account.poll() == lessons(ham=[A])


def test_a_second_delivery_of_the_same_message_is_no_move(user, watch):
    user.add("INBOX", b"Received: by mx id 1\r\n" + A)
    user.add("Junk", b"Received: by mx id 2\r\n" + B)
    account = watch()
    user.add("Junk", b"Received: by mx id 3\r\n" + A, C)
    user.add("INBOX", b"Received: by mx id 4\r\n" + B, C)
    assert account.poll() == []
    user.delete("Junk")
    assert account.poll() == []


def test_mail_that_comes_and_is_moved_between_two_looks_is_taught(user, watch):
    account = watch()
    user.add("INBOX", A, B)
    user.move("INBOX", "Junk", A)
    user.add("Junk", FILED)
    user.move("Junk", "INBOX", FILED)
    assert account.poll() == lessons(spam=[A], ham=[FILED])


@pytest.mark.parametrize("target", ["Trash", "Archive"])
def test_a_delivery_into_junk_is_not_taken_for_unseen_mail_that_went_elsewhere(user, watch, target):
    account = watch()
    user.add("INBOX", A)
    user.move("INBOX", target)
    user.add("Junk", B)
    assert account.poll() == []


def test_a_delivery_into_the_inbox_is_not_taken_for_unseen_junk_that_was_expunged(user, watch):
    account = watch()
    user.add("Junk", A)
    user.delete("Junk")
    user.add("INBOX", B)
    assert account.poll() == []


def test_mail_too_old_to_be_remembered_is_taught_but_a_delivery_beside_it_is_not(user, watch, monkeypatch):
    monkeypatch.setitem(survey.REMEMBERED, "inbox", 1)
    user.add("INBOX", A, B, sample("ham"), received=LAST_YEAR)
    account = watch()
    user.move("INBOX", "Junk", A)
    user.add("Junk", C)
    assert account.poll() == lessons(spam=[A])
    user.copy("INBOX", "Junk", B)
    assert account.poll() == lessons(spam=[B])


def test_old_junk_that_a_migration_uploads_is_no_lesson(user, watch):
    account = watch()
    user.add("Junk", A, B, received=LAST_YEAR)
    assert account.poll() == []


def test_moves_made_while_nothing_watched_are_caught_up(user, watch):
    user.add("INBOX", A)
    user.add("Junk", B)
    account = watch()
    account.restart(seconds_down=86_400)
    user.move("Junk", "INBOX")
    user.move("INBOX", "Junk", A)
    user.add("INBOX", C, received=LAST_YEAR)
    user.move("INBOX", "Junk", C)
    # After so long, one unseen loss and one fresh stranger may be chance.
    user.add("INBOX", sample("ham", 1))
    user.delete("INBOX", sample("ham", 1))
    user.add("Junk", sample("ham", 2))
    assert account.poll() == lessons(spam=[A, C], ham=[B])


def test_renaming_a_folder_into_or_out_of_junk_teaches_nothing(user, watch):
    user.add("Junk/Old", A)
    user.add("Work", B)
    account = watch()
    user.imap.rename_folder(user.folder("Junk/Old"), user.server.prefix + "Kept")
    user.imap.rename_folder(user.folder("Work"), user.folder("Junk") + user.server.separator + "Work")
    assert account.poll() + account.poll() == []


def test_a_new_uidvalidity_teaches_nothing_and_the_watch_goes_on(user, watch):
    user.add("Quarantine", A, FILED)
    user.add("INBOX", B)
    account = watch(junk_folders=("Quarantine",))
    user.imap.rename_folder(user.folder("Quarantine"), user.server.prefix + "Backup")
    user.add("Quarantine", A, C)
    assert account.poll() + account.poll() == []
    user.move("INBOX", "Quarantine")
    user.move("Quarantine", "INBOX", C)
    assert account.poll() == lessons(spam=[B], ham=[C])


def test_everything_in_a_teach_folder_is_a_lesson_once(user, watch):
    user.add("Teach/Spam", A)
    user.folder("Teach/Ham")
    account = watch(lessons(spam=[A]), teach_spam_folder="Teach/Spam", teach_ham_folder="teach/ham")
    user.add("Teach/Ham", FILED)
    assert account.poll() == lessons(ham=[FILED])
    account.restart()
    user.delete("Teach/Spam")
    assert account.poll() == []


def test_a_great_move_is_taught_in_turns_and_another_worker_finishes_it(user, watch, monkeypatch):
    monkeypatch.setattr(polling, "_LESSONS_A_TURN", 2)
    large = C + b"padding\r\n" * 300_000
    user.add("INBOX", A, B, large)
    account = watch()
    user.move("INBOX", "Junk")
    assert account.poll() == lessons(spam=[A, B])
    account.restart()
    assert account.poll() == lessons(spam=[large])


def test_a_folder_that_is_named_and_missing_is_reported(user, watch):
    assert watch(teach_ham_folder="Nope").poller.problem == 'there is no folder "Nope"'
