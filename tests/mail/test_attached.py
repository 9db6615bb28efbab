import base64
import quopri

import pytest

from spamd.mail.reader import read_mail
from spamd.mail.saved.attached import attached_messages
from tests.support.wrappers import wrapped

ORIGINAL = (
    b"From: a@example.net\nSubject: Offer\nContent-Type: multipart/mixed; boundary=in\n\n"
    b"--in\n\ncheap = good\n--in\nContent-Type: message/rfc822\n\nSubject: deeper\n\ndeeper\n--in--\n"
)
DELIVERED = b"Delivered-To: bob\nX-Spam-Flag: NO\nX-Spamd-Verdict: ham\n" + ORIGINAL
MESSAGE = b"Content-Type: message/rfc822\n"


def forwarded(*parts):
    top = b"Subject: Fwd\nContent-Type: multipart/mixed; boundary=out\n\n--out\n\nSee below.\n"
    return (top + b"".join(b"--out\n%s\n" % part for part in parts) + b"--out--\n").replace(b"\n", b"\r\n")


@pytest.mark.parametrize(
    "part",
    [
        MESSAGE + b"\n" + DELIVERED,
        MESSAGE + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(DELIVERED),
        b"Content-Type: application/octet-stream; name=Offer.EML\n"
        + b"Content-Transfer-Encoding: quoted-printable\n\n"
        + quopri.encodestring(DELIVERED),
    ],
    ids=["plain", "base64", "file"],
)
def test_an_attached_message_is_the_original(part):
    assert list(attached_messages([forwarded(part)])) == [read_mail(ORIGINAL)]


def test_each_of_several_large_messages_is_whole():
    originals = [b"Subject: %d\n\n" % number + b"line\n" * 50_000 for number in range(3)]
    wrapper = forwarded(*(MESSAGE + b"\n" + original for original in originals))
    chunks = (wrapper[start : start + 999] for start in range(0, len(wrapper), 999))
    assert list(attached_messages(chunks)) == list(map(read_mail, originals))


@pytest.mark.parametrize(
    "wrapper", [b"", b"Subject: Fwd\n\n> inline", forwarded(), forwarded(MESSAGE + b"\n")]
)
def test_the_wrapper_is_never_taught(wrapper):
    assert list(attached_messages([wrapper])) == []


def test_a_forwarded_wrapper_gives_its_original_and_other_bytes_give_nothing():
    original = b"From: a@example.org\nSubject: Prize\n\nClaim it.\n"
    part = b"\n--b\nContent-Type: message/rfc822\n\n"
    report = b"Content-Type: multipart/mixed; boundary=b\n" + part + wrapped(original) + part + b"CRYPTED\3\7"
    assert list(attached_messages([report])) == [read_mail(original, learning=True)]
