"""Mailboxes as Dovecot and Google write them, and as other filters leave them."""

from pathlib import Path

import pytest

from spamd.core import Label
from spamd.mailboxes.folders import NAMELESS, Stored, messages, to_teach
from spamd.mailboxes.homes import find_folders
from tests.release.reading import unpack
from tests.support.daemon import run_spamd
from tests.support.samples import sample

CASES = Path(__file__).parent / "cases"
FROM_LINE = b"From ann@example.org Mon Jan  5 10:00:00 2026\n"
PATCH = b"Two patches.\n\n" + FROM_LINE + b"Subject: one\n\n>From here on\n"
FLAGGED = "flagged as spam and unread"


def fates(path, label=Label.HAM):
    items = (to_teach(item, label) for item in messages([str(path)], as_ham=label is Label.HAM))
    return ["taught" if isinstance(item, Stored) else item.reason for item in items]


def contents(path):
    return [b"".join(each.chunks()) for each in messages([str(path)])]


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def test_takeouts_sent_mail_drafts_and_chats_are_no_ham_but_no_spam_hides_behind_such_a_label():
    box = CASES / "takeout-sent-drafts-chat.mbox"
    assert fates(box) == ["taught", *["sent, draft or chat"] * 3, "marked as spam"]
    assert fates(box, Label.SPAM) == ["taught"] * 5


def test_dovecots_mbox_holds_one_message_though_a_from_line_is_in_it():
    assert contents(CASES / "dovecot-content-length.mbox") == [
        (CASES / "dovecot-content-length.mbox").read_bytes()
    ]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("padding", [0, 300_000])
def test_a_true_content_length_ends_a_message_and_nothing_in_it_changes(tmp_path, line_end, padding):
    body = (PATCH + b"text\n" * padding + PATCH).replace(b"\n", line_end)
    header = FROM_LINE + b"Subject: s\nX-UID: 1\nContent-Length: %d\n\n" % len(body)
    message = header.replace(b"\n", line_end) + body + line_end
    write(tmp_path / "box", message * 3)
    assert contents(tmp_path / "box") == [message] * 3


@pytest.mark.parametrize("length", [0, 3, 40, 5_000, 9_999_999_999])
def test_a_false_content_length_swallows_no_message(tmp_path, length):
    message = FROM_LINE + b"Subject: s\nContent-Length: %d\n\nsome text\n\n" % length
    write(tmp_path / "box", message * 3)
    assert contents(tmp_path / "box") == [message] * 3


def test_folders_whose_names_dovecot_keeps_in_an_index_are_not_taken_for_ham(tmp_path):
    site = unpack(CASES / "dovecot-layout-index.tar.gz", tmp_path) / "idx"
    assert [each.reason for each in find_folders([str(site)])] == [NAMELESS] * 2
    assert fates(site) == [NAMELESS] * 2
    (site / "ann/Maildir").rename(site / "bob")
    assert [each.reason for each in find_folders([str(site)])] == [NAMELESS] * 2


@pytest.mark.parametrize(
    "inbox", ["{}/Maildir/cur/1", "example.org/{}/cur/1", "{}@example.org/mail/INBOX", "{}"]
)
def test_the_inbox_of_an_account_that_collects_spam_is_no_ham(tmp_path, inbox):
    for user in ("ann", "junker", "spam", "quarantine", "Spam-Trap", "virus.alerts"):
        write(tmp_path / inbox.format(user), FROM_LINE + sample("ham"))
    ham = [each.path for each in find_folders([str(tmp_path)]) if each.label is Label.HAM]
    assert [
        (tmp_path / inbox.format(user)).is_relative_to(path)
        for user, path in zip(("ann", "junker"), ham, strict=True)
    ] == [True] * 2


@pytest.mark.parametrize(
    ("field", "fate"),
    [
        (b"X-Spam: Yes", FLAGGED),
        (b"X-Spam-Flag: NO\nx-spam-flag: yes", FLAGGED),
        (b"X-Spam-Status: Yes, score=9", FLAGGED),
        (b"X-Rspamd-Action: add header", FLAGGED),
        (b"X-Bogosity: Spam, tests=bogofilter", FLAGGED),
        (b"Subject: *** SPAM *** pills", FLAGGED),
        (b"Subject: [spam-fighters] minutes", "taught"),
        (b"X-Spam-Status: No, score=1", "taught"),
    ],
)
def test_flagged_mail_in_an_inbox_is_ham_only_once_it_was_read(tmp_path, field, fate):
    letter = field + b"\nFrom: a@example.org\n\ntext\n\n"
    for name in ("new/1", "cur/2:2,F", "cur/3:2,FS"):
        write(tmp_path / "Maildir" / name, letter)
    write(
        tmp_path / "INBOX",
        b"".join(FROM_LINE + top + letter for top in (b"", b"Status: O\n", b"Status: RO\n")),
    )
    assert fates(tmp_path / "Maildir") == fates(tmp_path / "INBOX") == [fate, fate, "taught"]
    (tmp_path / "INBOX").rename(tmp_path / "mistakes")
    assert fates(tmp_path / "mistakes") == ["taught"] * 3


def test_an_import_leaves_out_flagged_and_unread_mail_except_in_junk(tmp_path):
    letters = (b"X-Spam: Yes\r\n" + sample("spam", number) for number in range(4))
    for name in ("cur/1:2,", "cur/2:2,S", ".Junk/cur/3:2,"):
        write(tmp_path / "site/ann" / name, next(letters))
    write(tmp_path / "site/bob", FROM_LINE + next(letters))
    assert "would teach 1 ham and 1 spam" in run_spamd(tmp_path, "import", "--dry-run", "site").stdout
    done = run_spamd(tmp_path, "import", "site")
    assert done.stdout == "2 learned, 2 skipped\n" and f"2 {FLAGGED}" in done.stderr
