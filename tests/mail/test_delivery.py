from spamd.mail.reader import read_mail
from spamd.mail.rewrite import rewrite
from tests.support.nexthop import NextHop
from tests.support.postfix import Postfix

AWKWARD = (
    b"From: Ann <ann@example.org>\r\nSubject: no Date or Message-ID\r\nBcc: bob\r\n\r\n.\r\n..dots\r\n",
    b"Subject: " + b"long" * 700 + b"\r\n\r\n" + b"line" * 700 + b"\r\n",
    b"Subject\t : caf\xe9\r\nDate : today\r\n\r\nbare\rCR and \0 NUL\r\n",
    b"Subject: broken\r\nno colon here\r\nDate: today\r\n\r\nbody\r\n",
    b" indented\r\nSubject: below an indented line\r\n\r\nbody\r\n",
    b"From ann Mon Jan  5 10:00:00 2026\r\nSubject: mbox\r\n\r\nFrom here\r\n",
    b"To: ann@example.org\r\n\r\nno subject\r\n",
    b"no header at all\r\n",
)


def test_the_identity_survives_what_postfix_does_to_awkward_mail():
    with NextHop() as hop, Postfix(hop.port) as postfix:
        for number, sent in enumerate(AWKWARD, 1):
            filtered = b"".join(rewrite([sent], [("X-Spamd-Verdict", "spam")], "[СПАМ]"))
            assert postfix.send(filtered).startswith("250")
            delivered = hop.wait_for(number)[-1].data
            assert b"\nX-Spamd-Verdict: spam\r\n" in delivered.partition(b"\r\n\r\n")[0]
            assert read_mail(delivered, learning=True).identity == read_mail(sent).identity, delivered
