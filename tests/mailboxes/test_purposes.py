import pytest

from spamd.mailboxes.purposes import USUAL_NAMES, decode_name, purpose_of


@pytest.mark.parametrize(
    ("folder", "purpose"),
    [
        ("INBOX", "inbox"),
        (".INBOX.Junk", "junk"),
        ("[Gmail]/Spam", "junk"),
        ("junk_email.mbox.gz", "junk"),
        ("Courrier ind&AOk-sirable", "junk"),
        ("&BCEEPwQwBDw-", "junk"),
        ("ISTENMEYEN", "junk"),
        ("Entwu\u0308rfe", "drafts"),
        ("Gel&APY-schte Elemente/Junk", "trash"),
        ("Sent.2024", "sent"),
        ("INBOX.Receipts", None),
        ("Not spam", None),
        ("spamassassin-users", None),
        ("", None),
    ],
)
def test_a_folder_is_known_by_its_usual_names(folder, purpose):
    assert purpose_of(folder) == purpose


def test_a_flag_outranks_the_name():
    assert purpose_of("Spam", ["\\HasNoChildren", "\\Trash"]) == "trash"


@pytest.mark.parametrize("purpose", ["junk", "trash", "drafts", "sent", "archive"])
def test_no_name_has_two_purposes(purpose):
    assert {purpose_of(name) for name in USUAL_NAMES[purpose].split(",")} == {purpose}


def test_what_is_not_modified_utf_7_stays():
    assert decode_name("R&-D &A- Q&A") == "R&D &A- Q&A"
