"""What must hold of reading another filter's verdict, for any bytes."""

from typing import get_args

from spamd.mail.other_filters import OtherVerdict, other_verdict
from spamd.mail.reader import read_mail

CONSOLE_SEEDS = [
    b"X-Spam-Status: No, score=-1.9 required=5.0\n\nHello\n",
    b"X-Spamd-Result: default: False [7.00 / 15.00];\n\tA(1.0)[]\nX-Rspamd-Action: add header\n\n",
    b"X-Bogosity: Unsure, tests=bogofilter, spamicity=0.520000\n\n",
]


def other_filter(data: bytes) -> None:
    """Nothing that a sender writes below the other filter's flag can hide it."""
    assert other_verdict(read_mail(data)) in get_args(OtherVerdict)
    assert other_verdict(read_mail(b"X-Spam: Yes\nTo: ann@example.org\n" + data)) == "spam"


CHECKS = [other_filter]
