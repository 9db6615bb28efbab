"""Teaching from mailboxes and importing a site, run as a user runs them."""

import gzip
import json
import re
from functools import partial

import pytest

from spamd.learning.giveaways import Traits, giveaways, traits_of
from spamd.mail.saved.reader import read_lesson
from tests.support.corpora import corpus
from tests.support.daemon import run_spamd
from tests.support.samples import sample
from tests.support.wrappers import wrapped


@pytest.fixture
def spamd(tmp_path):
    return partial(run_spamd, tmp_path)


def maildir(path, *letters, flags="S"):
    (path / "cur").mkdir(parents=True, exist_ok=True)
    for number, letter in enumerate(letters):
        (path / f"cur/{number}.host:2,{flags}").write_bytes(letter)


def mbox(path, *letters):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(b"From a@b Mon Feb  1 10:00:00 2021\n%s\n" % letter for letter in letters))


def samples(label, count=25):
    return [sample(label, number) for number in range(count)]


def lessons(spamd):
    found = sorted(
        map(json.loads, spamd("lessons", "--json").stdout.splitlines()), key=lambda each: each["time"]
    )
    return [(each["id"], each["label"]) for each in found]


def test_skipped_mail_is_counted_and_a_junk_folder_taught_as_ham_is_warned_of(spamd, tmp_path):
    maildir(tmp_path / ".INBOX.Ind&AOk-sirables", sample("ham"))
    maildir(tmp_path / ".INBOX.Ind&AOk-sirables", sample("spam"), flags="ST")
    done = spamd("learn", "--ham", ".INBOX.Ind&AOk-sirables/cur/")
    assert (done.returncode, done.stdout) == (0, "1 learned, 1 skipped\n")
    assert "left out 1 deleted" in done.stderr and "is named like a junk folder" in done.stderr


def test_evaluate_measures_wrapped_spam_as_the_originals(spamd, tmp_path):
    maildir(tmp_path / "ham", *samples("ham"))
    maildir(tmp_path / "plain", *samples("spam"))
    maildir(tmp_path / "wrapped", *map(wrapped, samples("spam")))
    for name in ("plain", "wrapped"):
        pair = "ham ham/cur/{0}.host:2,S\nspam {1}/cur/{0}.host:2,S\n"
        (tmp_path / "index").write_text("".join(pair.format(number, name) for number in range(25)))
        assert "Warning" not in spamd("evaluate", "index", "--scores", f"{name}.scores").stdout
    assert (tmp_path / "plain.scores").read_text() == (tmp_path / "wrapped.scores").read_text()


def test_a_header_that_only_one_class_has_is_named_also_across_two_commands(spamd, tmp_path):
    maildir(tmp_path / "a", *samples("ham"))
    maildir(tmp_path / "b", *(b"X-Quarantine-Id: 7\r\n" + each for each in samples("spam")))
    named = "by the header X-Quarantine-Id (100% against 0%)"
    assert named in spamd("evaluate", "--ham", "a", "--spam", "b").stdout
    assert "warning" not in spamd("learn", "--spam", "b").stderr
    done = spamd("learn", "--ham", "a")
    assert done.stdout == "25 learned\n" and named in done.stderr
    spamd("forget", "b")
    assert "warning" not in spamd("learn", "--ham", "a").stderr


def test_teaching_one_user_after_another_raises_no_alarm(spamd, tmp_path):
    for label, user in ("spam", b"ann"), ("ham", b"bob"):
        maildir(tmp_path / label, *(b"Delivered-To: %s\r\n%s" % (user, each) for each in samples(label)))
        assert "warning" not in spamd("learn", f"--{label}", label).stderr


@pytest.mark.parametrize("name", ["spamassassin", "nvdimm"])
def test_real_mail_raises_no_false_alarm(name):
    ham, spam = Traits(), Traits()
    for label, path in corpus(name)[::7]:
        (spam if label == "spam" else ham).add(traits_of(read_lesson(path.read_bytes())))
    assert giveaways(ham, spam) == []


def test_a_site_is_planned_imported_in_date_order_and_taken_back(spamd, tmp_path):
    ham, spam, unwanted = samples("ham"), samples("spam"), sample("ham", 99)
    ann, bob, cy = (tmp_path / "site" / name for name in ("ann/Maildir", "example.org/bob", "cy/mail"))
    maildir(ann, ham[5], ham[9])
    maildir(ann / ".Junk", gzip.compress(wrapped(spam[2])))
    maildir(ann / ".Junk", unwanted, flags="T")
    maildir(ann / ".Lists.Python", ham[1])
    maildir(bob, ham[5])
    maildir(bob / "Spam", spam[6], ham[9])
    maildir(bob / "Work/2020", ham[3])
    mbox(cy / "Courrier ind&AOk-sirable", spam[4])
    mbox(cy / "Family", ham[7], ham[0])
    mbox(tmp_path / "spool/cy", ham[8])
    for folder in (ann / ".Entw&APw-rfe", ann / ".Trash.Old", ann / ".Junk.Not spam", bob / "Sent/2019"):
        maildir(folder, unwanted)
    mbox(cy / "Papierkorb", unwanted)
    mbox(cy.parent / "Documents/saved", unwanted)
    (cy / "Junk").symlink_to(ann)

    plan = spamd("import", "--dry-run", "site", "spool").stdout
    assert re.search(r"^spam +2  site/example.org/bob/Spam ", plan, re.M)
    assert plan.endswith("would teach 8 ham and 4 spam\n") and plan.count("skip ") == 6
    assert lessons(spamd) == []

    done = spamd("import", "site", "spool")
    assert (done.returncode, done.stdout) == (0, "9 learned, 1 unchanged, 3 skipped\n")
    labels = ["spam" if number in (2, 4, 6) else "ham" for number in range(9)]
    assert lessons(spamd) == [
        (read_lesson(sample(each, day)).identity, each) for day, each in enumerate(labels)
    ]
    assert spamd(*done.stderr.partition("take it back: spamd ")[2].split()).returncode == 0
    assert lessons(spamd) == []


def test_an_import_keeps_the_newest_mail_and_names_a_dbox_home(spamd, tmp_path):
    maildir(tmp_path / "site/ann/Maildir", *samples("ham", 3))
    (tmp_path / "site/bob/mdbox/mailboxes/INBOX/dbox-Mails").mkdir(parents=True)
    (tmp_path / "small.toml").write_text("[expiry]\nmax_lessons = 1\n[model]\nmin_lessons = 1\n")
    done = spamd("import", "--config", "small.toml", "site")
    assert (done.returncode, done.stdout) == (1, "1 learned, 2 skipped, 1 unreadable\n")
    assert "dbox format; read the mailbox over IMAP" in done.stderr
    assert lessons(spamd) == [(read_lesson(sample("ham", 2)).identity, "ham")]
