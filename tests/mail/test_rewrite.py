import email
import email.policy
import random
import tracemalloc
from itertools import chain, repeat

import pytest

from fuzz import mail_checks
from spamd.mail.header.verdicts import OUR_VERDICT, is_verdict_header
from spamd.mail.rewrite import prefixed_subject, rewrite

OURS = [("X-Spam-Flag", "NO")]


def out(raw, prefix=""):
    return b"".join(rewrite([raw], OURS, prefix))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"A: b\n\nbody\r\0\xff", b"X-Spam-Flag: NO\nA: b\n\nbody\r\0\xff"),
        (b"A: b\r\n\r\nbody", b"X-Spam-Flag: NO\r\nA: b\r\n\r\nbody"),
        (b"", b"X-Spam-Flag: NO\r\n"),
        (b"From a\nA: b\n\n", b"From a\nX-Spam-Flag: NO\nA: b\n\n"),
        (b"From : a\n\n", b"X-Spam-Flag: NO\nFrom : a\n\n"),
        (b"x-SPAM-flag\t: YES\n\tfolded\nA: b\n c\nX-Spamd-Id:1\n\n", b"X-Spam-Flag: NO\nA: b\n c\n\n"),
        (b"A: b\nbroken\nX-Spam-Flag: YES\n\n", b"X-Spam-Flag: NO\nA: b\nbroken\n\n"),
        (b"A: b\n\r\r\nX-Spam-Flag: YES\n\n", b"X-Spam-Flag: NO\nA: b\n\r\r\n\n"),
        (b"A: b\r\nX-Spam: unended", b"X-Spam-Flag: NO\r\nA: b\r\n"),
        (b"A: X-Spam: b\n\nX-Spam: body\n", b"X-Spam-Flag: NO\nA: X-Spam: b\n\nX-Spam: body\n"),
        (b"\nX-Spam: body\n", b"X-Spam-Flag: NO\n\nX-Spam: body\n"),
        (b" YES\n\tmore\nX-Spam: a\nA: b\n\n", b"X-Spam-Flag: NO\n\n YES\n\tmore\nA: b\n\n"),
        (b" YES", b"X-Spam-Flag: NO\r\n\r\n YES"),
        (b"\xef\xbb\xbfX-Spam: a\nA: b\n", b"X-Spam-Flag: NO\n\xef\xbb\xbfA: b\n"),
    ],
)
def test_only_verdict_headers_change(raw, expected):
    assert out(raw) == expected


def test_names_of_verdict_headers():
    assert all(map(is_verdict_header, ["X-Spam-Flag", b"x-spamd-id", "X-SPAM"]))
    assert not any(map(is_verdict_header, ["Subject", b"X-Original-X-Spam", ""]))


def test_a_value_cannot_add_a_header():
    assert b"".join(rewrite([b"\n"], [("X-Spam-Status", "a\r\nBcc: b")])) == b"X-Spam-Status: a Bcc: b\n\n"


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b"subject :  hi\nSubject: again\n", b"subject :  [S] hi\nSubject: again\n"),
        (b"Subject:\n hi\n", b"Subject:[S]\n hi\n"),
        (b"A: b\n", b"A: b\nSubject: [S]\n"),
        (b"A: b\nbroken\n", b"A: b\nSubject: [S]\nbroken\n"),
    ],
)
def test_the_subject_is_prefixed_or_added(header, expected):
    ours, body = b"X-Spam-Flag: NO\nX-Spamd-Subject-Prefix: [S]\n", b"\nSubject: body\n"
    assert out(header + body, "[S] ") == ours + expected + body


@pytest.mark.parametrize("prefix", ["[SPAM]", "[СПАМ, не открывайте это письмо]"])
@pytest.mark.parametrize(("subject", "text"), [(b"hi", "hi"), (b"=?iso-8859-1?q?caf=E9?=", "café")])
def test_a_mail_program_shows_prefix_space_subject(prefix, subject, text):
    for raw in (
        out(b"Subject: %s\r\n\r\n" % subject, prefix),
        b"Subject: " + prefixed_subject(subject, prefix),
    ):
        assert raw.isascii()
        assert email.message_from_bytes(raw, policy=email.policy.default)["subject"] == f"{prefix} {text}"


@pytest.mark.parametrize(("start", "kept"), [(b"A: ", True), (b"X-Spam-Report: ", False), (b"X-Spam", False)])
def test_a_header_of_any_size_takes_bounded_memory(start, kept):
    chunks = chain([start], repeat(b"x" * 60_000, 100), [b"\nX-Spam-Flag: YES\nSubject: hi\n\nbody"])
    size, end = 0, b""
    tracemalloc.start()
    for piece in rewrite(chunks, OURS, "[S]"):
        size, end = size + len(piece), (end + piece)[-40:]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert end.endswith(b"\nSubject: [S] hi\n\nbody") and b"YES" not in end
    assert (size > 6_000_000) == kept and peak < 1 << 20


@pytest.mark.parametrize("seed", range(12))
def test_a_flood_loses_exactly_its_verdicts(seed):
    lines = [
        b"X-Spam: a",
        b"x-SPAMd-id\t:",
        b"A: b",
        b"bad",
        b" folded: a",
        b"\tX-Spam: a",
        b"X-Spam",
        b"X-Spa:",
    ]
    long = [b"X-Spam" + b"a" * length + end for length in range(890, 903) for end in (b":", b"", b"\r:")]
    chosen = random.Random(seed).choices(lines * 100 + long, k=3_000)
    ending = [b"", b"\n", b"\n\nX-Spam: body\n"][seed % 3]
    mail_checks.rewriter(b"A: b\n" + (b"\r\n" if seed % 2 else b"\n").join(chosen) + ending)


def test_a_flood_keeps_other_filters_verdicts_if_only_ours_go():
    raw = b"X-Spamd-Id: 1\nX-Spam-Flag: YES\n" * 500
    assert b"".join(rewrite([raw], [], removes=OUR_VERDICT)) == b"X-Spam-Flag: YES\n" * 500
