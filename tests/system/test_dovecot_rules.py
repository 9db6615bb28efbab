"""What each act of a user in a real Dovecot teaches. With no daemon, the reports stay in the queue."""

import itertools
import re
import shutil
import smtplib

import pytest

from spamd.mailboxes.purposes import USUAL_NAMES
from tests.support.dovecot import CHECKOUT, Dovecot
from tests.support.ports import free_port
from tests.support.samples import sample

FLAGGED_FOLDERS = r"""
namespace inbox {
  mailbox Quarantaine {
    special_use = \Junk
  }
  mailbox Kept {
    special_use = \Archive
  }
  mailbox Spambox {
    special_use = \Trash
  }
}
"""
_numbers = itertools.count()


class User:
    def __init__(self, dovecot, name, client):
        self.dovecot, self.name, self.client = dovecot, name, client

    def receive(self, verdict, in_shadow=False):
        flag = "YES" if verdict == "spam" and not in_shadow else "NO"
        message = f"X-Spam-Flag: {flag}\r\nX-Spamd-Verdict: {verdict}\r\n".encode() + sample("spam")
        with smtplib.LMTP("127.0.0.1", self.dovecot.lmtp_port) as lmtp:
            lmtp.sendmail("sender@example.net", [self.name], message)
        return message

    def taught(self):
        targets = [path.read_bytes().partition(b"\n")[0].decode() for path in self.dovecot.kept_reports()]
        return re.findall(rf"(\w+)\?user={self.name}\b", " ".join(targets))


@pytest.fixture(scope="module")
def dovecot():
    server = Dovecot(free_port())
    with server.config.open("a") as config:
        config.write(FLAGGED_FOLDERS)
    with server:
        yield server
        assert not re.findall(r"(?:Error|Fatal|Panic): (?!spamd-report: ).*", server.log())


@pytest.fixture
def user(dovecot):
    name = f"user{next(_numbers)}"
    with dovecot.login(name) as client:
        yield User(dovecot, name, client)


@pytest.mark.parametrize("folder", ["Papierkorb", "Corbeille", "Bin", "Projects", "Junk.Old", "Spambox"])
def test_a_move_out_of_junk_that_may_be_no_rescue_teaches_nothing(user, folder):
    user.receive("spam")
    user.client.move_all("Junk", folder)
    assert user.taught() == []


@pytest.mark.parametrize("junk", ["Quarantaine", "spam", "INBOX.Spam", "Courrier ind&AOk-sirable"])
@pytest.mark.parametrize("kept", ["INBOX", "Kept"])
def test_any_junk_folder_teaches_spam_and_a_rescue_from_it_ham(user, junk, kept):
    user.receive("ham")
    user.client.move_all("INBOX", junk)
    user.client.move_all(junk, kept)
    assert user.taught() == ["spam", "ham"]


def test_a_move_between_junk_folders_teaches_spam_alone(user):
    user.receive("spam")
    user.client.move_all("Junk", "Spam")
    assert user.taught() == ["spam"]


def test_an_upload_is_a_rescue_once_the_copy_in_junk_is_deleted(user):
    user.receive("spam")
    user.client.upload("INBOX", b"X-Added-By: a client\r\n" + user.client.wait_for("Junk"))
    assert user.taught() == []
    user.client.delete_all("Junk")
    assert user.taught() == ["ham"]


def test_a_migration_a_draft_and_emptying_junk_teach_nothing(user):
    for _ in range(2):
        message = user.receive("spam")
    user.client.upload("Drafts", message)
    user.client.upload("INBOX", b"X-Spamd-Verdict: spam\r\n" + sample("spam", 1))
    user.client.upload("INBOX", sample("ham"))
    user.client.delete_all("Junk")
    user.client.delete_all("INBOX")
    assert user.taught() == []


def test_an_upload_that_is_junked_and_then_deleted_stays_spam(user):
    user.client.upload("INBOX", b"X-Spamd-Verdict: ham\r\n" + sample("spam"))
    user.client.move_all("INBOX", "Junk")
    user.client.delete_all("Junk")
    assert user.taught() == ["spam"]


@pytest.mark.parametrize(
    ("verdict", "changes", "lessons"),
    [
        ("ham", ["+$Junk", "+\\Seen"], ["spam"]),
        ("ham", ["+$junk", "+$NotJunk", "-$Junk"], ["spam", "ham"]),
        ("ham", ["+$Junk", "-$Junk", "+$NotJunk"], ["spam", "ham"]),
        ("ham", ["+$Junk", "$NotJunk"], ["spam", "ham"]),
        ("ham", ["+$Junk", "-$Junk"], ["spam"]),
        ("spam", ["+$NotJunk"], ["ham"]),
        ("unsure", ["+\\Seen", "+$NotJunk"], ["ham"]),
        # As clients do by themselves.
        ("ham", ["+$NotJunk"], []),
        ("unsure", ["+$NotJunk", "+\\Seen"], []),
        ("spam", ["+$Junk"], []),
    ],
)
def test_keywords_teach_where_they_correct_something(user, verdict, changes, lessons):
    user.receive(verdict)
    for change in changes:
        flags = change.lstrip("+-")
        user.client.flag_all(
            "Junk" if verdict == "spam" else "INBOX", change.removesuffix(flags) + "FLAGS", flags
        )
    assert user.taught() == lessons


def test_reporting_leaves_the_message_and_its_flags_alone(user):
    user.receive("ham")
    before = user.client.messages("INBOX")
    user.client.flag_all("INBOX", "+FLAGS", "\\Flagged $Junk Work")
    user.client.move_all("INBOX", "Junk")
    assert user.client.messages("Junk") == before
    [answer] = user.client.imap.fetch("1", "(FLAGS)")[1]
    assert set(re.findall(rb"[\\$]?\w+", answer)) - {b"\\Recent"} == {
        b"1",
        b"FLAGS",
        b"\\Flagged",
        b"$Junk",
        b"Work",
    }


def test_a_users_own_rule_keeps_a_message_out_of_junk(user):
    assert user.client.messages("INBOX") == []
    script = user.dovecot.folder / "mail" / user.name / ".dovecot.sieve"
    script.write_text('require "fileinto"; if address :domain "From" "deals.example" { fileinto "INBOX"; }')
    shutil.chown(script, "nobody")
    user.receive("spam")
    assert (len(user.client.messages("INBOX")), user.client.messages("Junk"), user.taught()) == (1, [], [])


def test_a_verdict_in_shadow_mode_files_nothing(user):
    user.receive("spam", in_shadow=True)
    assert (len(user.client.messages("INBOX")), user.client.messages("Junk")) == (1, [])


def test_the_script_knows_the_junk_folders_that_spamd_knows():
    script = (CHECKOUT / "deploy/dovecot/report.sieve").read_text()
    names = map(str.strip, USUAL_NAMES["junk"].split(","))
    assert [name for name in names if f"|{name}|" not in script] == []
