import email
import re

import pytest

from spamd.mail.reader import read_mail
from spamd.mail.rewrite import rewrite
from tests.support.corpora import corpus

pytestmark = pytest.mark.slow


def test_real_mail_has_the_parts_that_the_standard_library_finds():
    for _, path in corpus("spamassassin")[::3]:
        raw = path.read_bytes()
        mail, message = read_mail(raw), email.message_from_bytes(raw)
        if not mail.defects and not any(part.get_content_maintype() == "message" for part in message.walk()):
            theirs = [
                part.get_content_type().split()[0] for part in message.walk() if not part.is_multipart()
            ]
            assert [part.content_type for part in mail.parts] == theirs, path


def test_real_mail_is_the_same_message_after_the_filter():
    for _, path in corpus("spamassassin")[1::3]:
        raw = path.read_bytes()
        filtered = b"".join(
            rewrite([re.sub(rb"\r?\n", b"\r\n", raw)], [("X-Spamd-Verdict", "spam")], "[SPAM]")
        )
        before, after = read_mail(raw), read_mail(filtered, learning=True)
        assert (after.identity, after.subject, after.parts) == (
            before.identity,
            before.subject,
            before.parts,
        ), path
