"""A mark settles the message that was marked, and no other."""

from spamd.mail.reader import read_mail
from tests.support.learner import Learner
from tests.support.samples import sample

TWO_IN_ONE = (
    b"From: ann@example.org\nSubject: hello\nContent-Type: multipart/mixed; boundary=%s\n\n"
    b"--one\n\n" + sample("ham").partition(b"\r\n\r\n")[2] + b"\n--one--\n"
    b"--two\n\n" + sample("spam").partition(b"\r\n\r\n")[2] + b"\n--two--\n"
)


def test_a_twin_with_another_boundary_is_another_message():
    harmless, harmful = TWO_IN_ONE % b"one", TWO_IN_ONE % b"two"
    assert read_mail(harmless).identity != read_mail(harmful).identity
    site = Learner(100)
    site.teach(harmless, "ham", "bob")
    assert (site.verdict(harmless, "bob").reason, site.verdict(harmful, "bob").reason) == ("marked", "model")


def test_a_twin_with_another_type_or_encoding_is_not_covered_by_a_mark():
    site, marked = Learner(100), b"Subject: hello\nContent-Type: text/plain\n\naGVsbG8=\n"
    site.teach(marked, "ham", "bob")
    for header in (b"Content-Type: text/html", b"Content-Transfer-Encoding: base64"):
        assert site.verdict(marked.replace(b"Content-Type: text/plain", header), "bob").reason == "model"


def test_a_forged_prefix_header_borrows_no_identity():
    marked = b"From: ann@example.org\nSubject: hello\n\nSee you.\n"
    forged = b"X-Spamd-Subject-Prefix: Buy pills\n" + marked.replace(b"hello", b"Buy pills hello")
    assert read_mail(forged).identity != read_mail(marked).identity
    site = Learner(100)
    site.teach(marked, "ham", "bob")
    with_id = b"X-Spamd-Id: %s\n" % read_mail(marked).identity.encode() + forged
    assert site.verdict(forged, "bob").reason == site.verdict(with_id, "bob").reason == "model"
